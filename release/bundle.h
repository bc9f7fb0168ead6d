#ifndef MODCAST_RELEASE_BUNDLE_H_
#define MODCAST_RELEASE_BUNDLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "release/tree.h"
#include "release/tree_walk.h"

namespace modcast {

// A bundle carries a tree to a host, less what the host has of another tree,
// the base (docs/reference/formats.md). It travels in segments of this size,
// each compressed alone. The last one is shorter, and may be empty.
inline constexpr size_t kSegmentSize = size_t{2} << 20;

// The most bytes that a bundle of `tree` can have.
uint64_t MaxBundleSize(const Node& tree);

// Lays out one bundle, so that its segments can be made in any order.
class BundlePlan {
 public:
  static absl::StatusOr<BundlePlan> Create(const Node& tree,
                                           const std::optional<Node>& base,
                                           DirectorySource& source);

  // Appends `size` bytes, from `offset`, of the blob with `digest`.
  using BlobReader = absl::FunctionRef<absl::Status(
      const Digest& digest, uint64_t offset, size_t size, std::string& out)>;

  size_t segment_count() const { return size_ / kSegmentSize + 1; }
  // The segment's bytes, not compressed.
  absl::StatusOr<std::string> ReadSegment(size_t index, BlobReader read) const;

 private:
  struct Extent {
    Digest digest;
    uint64_t end;  // Where in the bundle the file ends.
    uint64_t size;
  };

  std::string header_;
  std::vector<Extent> files_;
  uint64_t size_ = 0;
};

// Where the files of a tree go. Nothing that it is given may become visible
// until the whole tree has been verified.
class TreeSink {
 public:
  virtual ~TreeSink() = default;

  // Called first. `listing` outlives the calls to Write().
  virtual absl::Status Begin(const Listing& listing) = 0;
  // The next bytes of the file at `index` in the listing. Each file's pieces
  // come together and in order; an empty file has one empty piece.
  virtual absl::Status Write(size_t index, uint64_t offset,
                             absl::string_view bytes) = 0;
  // The bytes of the calls to Write() since the last Flush() last until now,
  // unless an error has ended the tree.
  virtual absl::Status Flush() { return absl::OkStatus(); }
};

// Verifies a bundle against the tree's root as it arrives.
class BundleReader {
 public:
  // `directories` holds those of the base, if any, and receives the rest.
  BundleReader(Node tree, DirectorySet& directories, TreeSink& sink);

  // Takes the next bytes. DataLoss if they are not those of the tree.
  absl::Status Consume(absl::string_view bytes);
  // DataLoss if the bundle was cut short.
  absl::Status Finish() const;
  // The same, and also if it left a file out: for a reader with no base.
  absl::Status FinishWhole() const;

  // These are empty until the header has been read.
  const Listing& listing() const { return listing_; }
  // For each node of the listing, whether the bundle has its bytes.
  const std::vector<bool>& included() const { return included_; }

 private:
  absl::Status ConsumeHeader(absl::string_view& bytes);
  absl::Status ParseHeader(absl::string_view header);

  const Node tree_;
  DirectorySet& directories_;
  TreeSink& sink_;
  std::string header_;
  bool header_read_ = false;
  Listing listing_;
  std::vector<bool> included_;
  std::vector<size_t> files_;  // Positions in the listing, in order of arrival.
  size_t files_done_ = 0;
  uint64_t offset_ = 0;  // In the file that is arriving.
  Hasher hasher_;
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_BUNDLE_H_
