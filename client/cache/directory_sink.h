#ifndef MODCAST_CLIENT_CACHE_DIRECTORY_SINK_H_
#define MODCAST_CLIENT_CACHE_DIRECTORY_SINK_H_

#include <sys/types.h>

#include <utility>
#include <vector>

#include "base/file.h"
#include "client/cache/cache_layout.h"
#include "release/bundle.h"

namespace modcast {

// Writes a tree as real files. Several trees may go to one placement at once:
// the first to reach a path wins, so the caller must check that they agree.
class DirectorySink : public TreeSink {
 public:
  explicit DirectorySink(Placement placement)
      : placement_(std::move(placement)) {}

  absl::Status Begin(const Listing& listing) override;
  absl::Status Write(size_t index, uint64_t offset,
                     absl::string_view bytes) override;

  absl::Status Flush() override;
  // Takes the file at `index` from an existing copy, without writing it again.
  // Thread-safe.
  absl::Status Link(size_t index, const fs::path& copy);
  // Makes the file at `index`, for the caller to write. The result is not open
  // if another tree has put the file there. Thread-safe.
  absl::StatusOr<File> Create(size_t index) const;
  // Removes a file that Create() made, so that it can be made again.
  void Discard(size_t index) const;

 private:
  absl::Status MakeDirectoryOrLink(const ListedNode& item) const;

  const Placement placement_;
  const Listing* listing_ = nullptr;
  File file_;  // One that comes in several pieces.
  // Those that came whole, which Flush() writes together.
  std::vector<std::pair<size_t, absl::string_view>> unwritten_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_DIRECTORY_SINK_H_
