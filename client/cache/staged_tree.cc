#include "client/cache/staged_tree.h"

#include <utility>

#include "base/threads.h"
#include "client/cache/directory_sink.h"
#include "release/names.h"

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
                                        : DataLoss("a copy differs");
}

class StagedFiles : public StagedTree {
 public:
  StagedFiles(const Node& tree, std::optional<HeldTree> base,
              const Placement& placement, Sharing sharing)
      : StagedTree(tree, std::move(base)),
        sink_(placement),
        sharing_(sharing) {}

 private:
  TreeSink& sink() override { return sink_; }

  absl::Status Reuse(const Listing& held,
                     absl::Span<const Reused> files) override {
    return ForEachFile(files.size(), [&](size_t i) -> absl::Status {
      const auto& [name, node] = held[files[i].base_index];
      const fs::path copy = base()->placement.PathOf(name);
      ASSIGN_OR_RETURN(const File file,
                       File::Open(copy, O_RDONLY | O_NOFOLLOW));
      ASSIGN_OR_RETURN(const uint64_t size, file.Size());
      if (size != node.size) return DataLoss("a copy's size differs");
      const bool links =
          sharing_ == Sharing::kAll ||
          (sharing_ == Sharing::kLibraries && IsSharedLibrary(name));
      File out;
      if (!links) {
        ASSIGN_OR_RETURN(out, sink_.Create(files[i].index));
      }
      absl::Status status =
          ReadChecked(file, 0, node, [&](absl::string_view piece) {
            return out.is_open() ? out.Write(piece) : absl::OkStatus();
          });
      if (status.ok() && links) return sink_.Link(files[i].index, copy);
      if (!status.ok() && out.is_open()) sink_.Discard(files[i].index);
      return status;
    });
  }

  DirectorySink sink_;
  const Sharing sharing_;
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

  absl::Status Reuse(const Listing& held,
                     absl::Span<const Reused> files) override {
    ASSIGN_OR_RETURN(const File base_pack,
                     File::Open(packs_ / base()->root.digest.Hex(), O_RDONLY));
    const std::vector<uint64_t> base_offsets = PackOffsets(held);
    return ForEachFile(files.size(), [&](size_t i) {
      const Reused& file = files[i];
      uint64_t offset = 0;
      const auto copy = [&](absl::string_view piece) {
        offset += piece.size();
        return Write(file.index, offset - piece.size(), piece);
      };
      return ReadChecked(base_pack, base_offsets[file.base_index],
                         held[file.base_index].node, copy);
    });
  }

  const fs::path path_;
  const fs::path packs_;
  File pack_;
  std::vector<uint64_t> offsets_;
};

}  // namespace

std::unique_ptr<StagedTree> StagedTree::ForFiles(const Node& tree,
                                                 std::optional<HeldTree> base,
                                                 const Placement& placement,
                                                 Sharing sharing) {
  return std::make_unique<StagedFiles>(tree, std::move(base), placement,
                                       sharing);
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
    included = reader_->included();
    listing_ = reader_->listing();
  } else {
    absl::StatusOr<Listing> listing = ListTree(tree_, directories_);
    if (!listing.ok()) return absl::AbortedError(listing.status().message());
    listing_ = *std::move(listing);
    included.resize(listing_.size());
    RETURN_IF_ERROR(sink().Begin(listing_));
  }
  if (!base_) return absl::OkStatus();
  const absl::Status status = FillFromBase(included);
  return status.ok() ? status : absl::AbortedError(status.message());
}

absl::Status StagedTree::FillFromBase(const std::vector<bool>& included) {
  Listing other;
  absl::flat_hash_map<absl::string_view, size_t> positions;
  if (needs_bundle()) {
    ASSIGN_OR_RETURN(other, ListTree(base_->root, directories_));
  }
  for (size_t i = 0; i < other.size(); ++i) positions[other[i].path] = i;
  std::vector<Reused> reused;
  for (size_t i = 0; i < listing_.size(); ++i) {
    const auto& [path, node] = listing_[i];
    if (!node.is_file() || included[i]) continue;
    const auto it = positions.find(path);
    if (needs_bundle() &&
        (it == positions.end() || other[it->second].node != node)) {
      return DataLoss("the base lacks " + path);
    }
    reused.push_back({i, needs_bundle() ? it->second : i});
  }
  if (reused.empty()) return absl::OkStatus();
  return Reuse(needs_bundle() ? other : listing_, reused);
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
