#include "client/cache/staged_tree.h"

#include <algorithm>
#include <utility>

#include "client/cache/directory_sink.h"
#include "client/cache/file_work.h"

namespace modcast {
namespace {

// Reads a copy of `node` from `file`, through `consume`. DataLoss if it
// differs.
absl::Status ReadChecked(
    const File& file, uint64_t offset, const Node& node,
    absl::FunctionRef<absl::Status(absl::string_view)> consume) {
  Hasher hasher;
  RETURN_IF_ERROR(
      file.ReadPieces(offset, node.size, [&](absl::string_view piece) {
        hasher.Update(piece);
        return consume(piece);
      }));
  return hasher.Finish() == node.digest ? absl::OkStatus()
                                        : absl::DataLossError("a copy differs");
}

class StagedFiles : public StagedTree {
 public:
  StagedFiles(const Node& tree, std::optional<HeldTree> base,
              const Placement& placement)
      : StagedTree(tree, std::move(base)),
        sink_(placement, /*writable=*/false) {}

 private:
  TreeSink& sink() override { return sink_; }

  absl::Status Reuse(size_t index, const HeldTree& base,
                     const Listing& base_listing, size_t base_index) override {
    const auto& [name, node] = base_listing[base_index];
    const fs::path copy = base.placement.PathOf(name);
    ASSIGN_OR_RETURN(const File file, File::Open(copy, O_RDONLY | O_NOFOLLOW));
    ASSIGN_OR_RETURN(const uint64_t size, file.Size());
    if (size != node.size) return absl::DataLossError("a copy's size differs");
    RETURN_IF_ERROR(ReadChecked(
        file, 0, node, [](absl::string_view) { return absl::OkStatus(); }));
    return sink_.Link(index, copy);
  }

  DirectorySink sink_;
};

class StagedPack : public StagedTree, TreeSink {
 public:
  StagedPack(const Node& tree, std::optional<HeldTree> base, fs::path path,
             fs::path packs)
      : StagedTree(tree, std::move(base)),
        path_(std::move(path)),
        packs_(std::move(packs)) {}

 private:
  TreeSink& sink() override { return *this; }

  absl::Status Begin(const Listing& listing) override {
    offsets_ = PackOffsets(listing);
    // Other views rely on that pack being synced, so it is only checked.
    if (!needs_bundle()) return absl::OkStatus();
    std::error_code ignored;
    fs::remove(path_, ignored);  // From an earlier try.
    ASSIGN_OR_RETURN(pack_, File::Open(path_, O_WRONLY | O_CREAT, 0444));
    return absl::OkStatus();
  }

  absl::Status Write(size_t index, uint64_t offset,
                     absl::string_view bytes) override {
    return pack_.is_open() ? pack_.WriteAt(offsets_[index] + offset, bytes)
                           : absl::OkStatus();
  }

  absl::Status OpenBase(const HeldTree& base,
                        const Listing& base_listing) override {
    ASSIGN_OR_RETURN(base_pack_,
                     File::Open(packs_ / base.root.digest.Hex(), O_RDONLY));
    base_offsets_ = PackOffsets(base_listing);
    return absl::OkStatus();
  }

  absl::Status Reuse(size_t index, const HeldTree& /*base*/,
                     const Listing& base_listing, size_t base_index) override {
    uint64_t offset = 0;
    return ReadChecked(base_pack_, base_offsets_[base_index],
                       base_listing[base_index].node,
                       [&](absl::string_view piece) {
                         offset += piece.size();
                         return Write(index, offset - piece.size(), piece);
                       });
  }

  const fs::path path_;
  const fs::path packs_;
  File pack_;
  std::vector<uint64_t> offsets_;
  File base_pack_;
  std::vector<uint64_t> base_offsets_;
};

}  // namespace

std::unique_ptr<StagedTree> StagedTree::ForFiles(const Node& tree,
                                                 std::optional<HeldTree> base,
                                                 const Placement& placement) {
  return std::make_unique<StagedFiles>(tree, std::move(base), placement);
}

std::unique_ptr<StagedTree> StagedTree::ForPack(const Node& tree,
                                                std::optional<HeldTree> base,
                                                const fs::path& path,
                                                const CacheLayout& layout) {
  return std::make_unique<StagedPack>(tree, std::move(base), path,
                                      layout.bytecode());
}

StagedTree::StagedTree(Node tree, std::optional<HeldTree> base)
    : tree_(std::move(tree)), base_(std::move(base)) {
  if (base_) directories_ = base_->directories;
}

absl::Status StagedTree::Consume(absl::string_view bytes) {
  if (!reader_) reader_.emplace(tree_, directories_, sink());
  absl::Status status = reader_->Consume(bytes);
  // The header builds on the base's directories, which may be what is wrong.
  if (base_ && absl::IsDataLoss(status) && reader_->listing().empty()) {
    return absl::AbortedError(status.message());
  }
  return status;
}

absl::Status StagedTree::Finish() {
  std::vector<bool> included;
  if (reader_) {
    RETURN_IF_ERROR(base_ ? reader_->Finish() : reader_->FinishWhole());
    included = reader_->Included();
    listing_ = reader_->listing();
  } else {
    absl::StatusOr<Listing> listing = ListTree(tree_, directories_);
    if (!listing.ok()) return absl::AbortedError(listing.status().message());
    listing_ = *std::move(listing);
    included.resize(listing_.size());
    RETURN_IF_ERROR(sink().Begin(listing_));
  }
  if (!base_) return absl::OkStatus();
  const absl::Status status = FillFromBase(*base_, included);
  return status.ok() ? status : absl::AbortedError(status.message());
}

absl::Status StagedTree::FillFromBase(const HeldTree& base,
                                      const std::vector<bool>& included) {
  Listing other;
  absl::flat_hash_map<absl::string_view, size_t> positions;
  if (needs_bundle()) {
    ASSIGN_OR_RETURN(other, ListTree(base.root, directories_));
  }
  for (size_t i = 0; i < other.size(); ++i) positions[other[i].path] = i;
  const Listing& held = needs_bundle() ? other : listing_;
  std::vector<std::pair<size_t, size_t>> reused;
  for (size_t i = 0; i < listing_.size(); ++i) {
    const auto& [path, node] = listing_[i];
    if (!node.is_file() || included[i]) continue;
    const auto it = positions.find(path);
    if (needs_bundle() &&
        (it == positions.end() || other[it->second].node != node)) {
      return absl::DataLossError("the base lacks " + path);
    }
    reused.emplace_back(i, needs_bundle() ? it->second : i);
  }
  if (reused.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(OpenBase(base, held));
  return ForEachFile(reused.size(), [&](size_t i) {
    return Reuse(reused[i].first, base, held, reused[i].second);
  });
}

DirectorySet StagedTree::OwnDirectories() const {
  DirectorySet own;
  own.Add(directories_.Find(tree_.digest));
  for (const auto& [path, node] : listing_) {
    if (node.count > 0) own.Add(directories_.Find(node.digest));
  }
  return own;
}

std::vector<uint64_t> PackOffsets(const Listing& listing) {
  std::vector<uint64_t> offsets;
  uint64_t size = 0;
  for (const auto& [path, node] : listing) {
    offsets.push_back(size);
    if (node.is_file()) size += node.size;
  }
  return offsets;
}

}  // namespace modcast
