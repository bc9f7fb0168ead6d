#ifndef MODCAST_CLIENT_CACHE_STAGED_TREE_H_
#define MODCAST_CLIENT_CACHE_STAGED_TREE_H_

#include <memory>
#include <optional>
#include <vector>

#include "client/cache/cache_layout.h"
#include "client/cache/held_trees.h"
#include "release/bundle.h"

namespace modcast {

// A tree's files, being put together out of sight from a bundle and from what
// the host holds already. Every byte is checked against its digest, whichever
// of the two it comes from.
class StagedTree {
 public:
  // Which files of the base are taken as hard links. The rest are copied, since
  // what is written through one link shows through all.
  enum class Sharing : uint8_t { kNone, kLibraries, kAll };

  // As real files, at `placement`.
  static std::unique_ptr<StagedTree> ForFiles(const Node& tree,
                                              std::optional<HeldTree> base,
                                              const Placement& placement,
                                              Sharing sharing);
  // As one pack file, at `path`; unless the base is the very tree.
  static std::unique_ptr<StagedTree> ForPack(const Node& tree,
                                             std::optional<HeldTree> base,
                                             const fs::path& path,
                                             const CacheLayout& layout);
  virtual ~StagedTree() = default;

  const std::optional<HeldTree>& base() const { return base_; }
  // False if the base is the very tree.
  bool needs_bundle() const { return !base_ || base_->root != tree_; }

  // Takes the next bytes of the bundle.
  absl::Status Consume(absl::string_view bytes);
  // Takes the rest from the base. Aborted if the base turns out to be damaged:
  // then stage the tree again, to the same place, with no base.
  absl::Status Finish();

  // After Finish(): the tree's nodes, and its directories alone.
  const Listing& listing() const { return listing_; }
  DirectorySet OwnDirectories() const;

 protected:
  // A file's positions in the listings of the tree and of the base.
  struct Reused {
    size_t index;
    size_t base_index;
  };

  StagedTree(Node tree, std::optional<HeldTree> base);

  virtual TreeSink& sink() = 0;
  // Checks these files of the base, whose nodes are `held`, and takes them in.
  virtual absl::Status Reuse(const Listing& held,
                             absl::Span<const Reused> files) = 0;

 private:
  absl::Status FillFromBase(const std::vector<bool>& included);

  const Node tree_;
  std::optional<HeldTree> base_;
  DirectorySet directories_;
  std::optional<BundleReader> reader_;
  Listing listing_;
};

// Where each node of `listing` starts in the tree's pack, which is its files
// one after another.
std::vector<uint64_t> PackOffsets(const Listing& listing);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_STAGED_TREE_H_
