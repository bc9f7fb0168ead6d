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
    if (absl::StatusOr<HeldTree> held = Read(path); held.ok()) {
      return *std::move(held);
    }
  }
  return std::nullopt;
}

absl::StatusOr<HeldTree> HeldTrees::Read(const fs::path& path) const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  Decoder in(kHeldTreeFormat, bytes);
  HeldTree held;
  const Digest root = in.Hash();
  for (fs::path* place :
       {&held.placement.site, &held.placement.scripts, &held.placement.data}) {
    *place = layout_.root() / std::string(in.String());
  }
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    RETURN_IF_ERROR(held.directories.AddEncoded(in.String()));
  }
  RETURN_IF_ERROR(in.Finish());
  ASSIGN_OR_RETURN(const auto top, held.directories.ReadOne({root, "", root}));
  held.root = top->node();
  return held;
}

absl::Status HeldTrees::Record(const std::string& slot,
                               const HeldTree& tree) const {
  Encoder out(kHeldTreeFormat);
  out.Hash(tree.root.digest);
  // Relative paths, so that the cache can be moved.
  for (const fs::path& place :
       {tree.placement.site, tree.placement.scripts, tree.placement.data}) {
    out.String(place.lexically_relative(layout_.root()).native());
  }
  out.Number(tree.directories.all().size());
  for (const auto& [digest, directory] : tree.directories.all()) {
    out.String(directory->Encode());
  }
  const std::string name = tree.root.digest.Hex();
  RETURN_IF_ERROR(
      ReplaceFileIfDifferent(layout_.trees() / name, std::move(out).Finish()));
  return ReplaceSymlinkIfDifferent(SlotPath(slot), name);
}

}  // namespace modcast
