#ifndef MODCAST_CLIENT_PUBLISH_WORKSPACE_H_
#define MODCAST_CLIENT_PUBLISH_WORKSPACE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/file.h"
#include "release/tree_builder.h"

namespace modcast {

// The blobs of one publish, by digest. Files stay where they are; all else goes
// to one temporary file, so memory does not grow with their size. Thread-safe.
class Workspace : public DirectorySource {
 public:
  using Consumer = absl::FunctionRef<absl::Status(absl::string_view)>;

  static absl::StatusOr<std::unique_ptr<Workspace>> Create();

  // Is removed with the workspace.
  const fs::path& scratch() const { return scratch_.path(); }

  // Each of these returns a file's node.
  absl::StatusOr<Node> AddFile(const fs::path& path);
  absl::StatusOr<Node> AddBytes(absl::string_view bytes,
                                bool executable = false);
  // `produce` must hand exactly `size` bytes to its argument.
  absl::StatusOr<Node> AddStream(
      uint64_t size, bool executable,
      absl::FunctionRef<absl::Status(Consumer)> produce);

  // Returns the root. Its directories can then be read, also as blobs.
  absl::StatusOr<Node> AddTree(const PathMap& nodes) ABSL_LOCKS_EXCLUDED(mu_);

  // A part of a blob. These fail if its file has changed since it was added.
  absl::StatusOr<std::string> ReadPart(const Digest& digest, uint64_t offset,
                                       size_t size) ABSL_LOCKS_EXCLUDED(mu_);
  absl::StatusOr<std::string> ReadBlob(const Digest& digest);
  // The blob must have been added.
  uint64_t SizeOf(const Digest& digest) const ABSL_LOCKS_EXCLUDED(mu_);

  absl::StatusOr<std::vector<DirectoryPtr>> Read(
      absl::Span<const DirectoryLocation> locations) override
      ABSL_LOCKS_EXCLUDED(mu_);
  DirectorySet directories() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Location {
    std::string path;  // Empty for the spool.
    uint64_t offset = 0;
    uint64_t size = 0;
    int64_t modified = 0;  // Of the file, in nanoseconds.
  };

  Workspace(ScopedDirectory scratch, File spool)
      : scratch_(std::move(scratch)), spool_(std::move(spool)) {}

  Node Keep(const Digest& digest, bool executable, Location location)
      ABSL_LOCKS_EXCLUDED(mu_);
  Location Locate(const Digest& digest) const ABSL_LOCKS_EXCLUDED(mu_);

  const ScopedDirectory scratch_;
  const File spool_;
  std::atomic<uint64_t> spool_size_ = 0;
  mutable absl::Mutex mu_;
  absl::flat_hash_map<Digest, Location> blobs_ ABSL_GUARDED_BY(mu_);
  DirectorySet directories_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_WORKSPACE_H_
