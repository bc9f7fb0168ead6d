#include "client/cache/held_trees.h"

#include "release/encoding.h"

namespace modcast {
namespace {

constexpr absl::string_view kHeldTreeFormat = "modcast held tree 1";

}  // namespace

fs::path HeldTrees::SlotPath(const std::string& slot) const {
  return layout_.trees() / ("last-" + CacheKey(slot));
}

std::optional<HeldTree> HeldTrees::FindNearest(const Digest& tree,
                                               const std::string& slot) const {
  for (const fs::path& path : {layout_.trees() / tree.Hex(), SlotPath(slot)}) {
    if (absl::StatusOr<HeldTree> held = HeldTree::Read(path, layout_.root());
        held.ok()) {
      return *std::move(held);
    }
  }
  return std::nullopt;
}

absl::StatusOr<HeldTree> HeldTree::Read(const fs::path& path,
                                        const fs::path& base) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  Decoder in(kHeldTreeFormat, bytes);
  HeldTree held;
  const Digest root = in.Hash();
  for (fs::path* place :
       {&held.placement.site, &held.placement.scripts, &held.placement.data}) {
    const std::string relative(in.String());
    *place = relative == "." ? base : base / relative;
  }
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    RETURN_IF_ERROR(held.directories.AddEncoded(in.String()));
  }
  RETURN_IF_ERROR(in.Finish());
  ASSIGN_OR_RETURN(const auto top, held.directories.ReadOne({root, "", root}));
  held.root = top->node();
  return held;
}

absl::Status HeldTree::Write(const fs::path& path, const fs::path& base) const {
  Encoder out(kHeldTreeFormat);
  out.Hash(root.digest);
  for (const fs::path& place :
       {placement.site, placement.scripts, placement.data}) {
    out.String(place.lexically_relative(base).native());
  }
  out.Number(directories.all().size());
  for (const auto& [digest, directory] : directories.all()) {
    out.String(directory->Encode());
  }
  return ReplaceFileIfDifferent(path, std::move(out).Finish());
}

absl::Status HeldTrees::Record(const std::string& slot,
                               const HeldTree& tree) const {
  const std::string name = tree.root.digest.Hex();
  RETURN_IF_ERROR(tree.Write(layout_.trees() / name, layout_.root()));
  return ReplaceSymlinkIfDifferent(SlotPath(slot), name);
}

}  // namespace modcast
