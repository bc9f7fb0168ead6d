#ifndef MODCAST_CLIENT_PUBLISH_UPLOADER_H_
#define MODCAST_CLIENT_PUBLISH_UPLOADER_H_

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <vector>

#include "base/console.h"
#include "client/publish/workspace.h"
#include "client/remote/server.h"
#include "release/release.h"

namespace modcast {

// Sends the server the blobs that it lacks.
class Uploader {
 public:
  // After a request to `stop`, an upload soon ends as Cancelled.
  Uploader(Server& server, Workspace& workspace, StageProgress progress,
           std::stop_token stop = {})
      : server_(server),
        workspace_(workspace),
        progress_(std::move(progress)),
        stop_(std::move(stop)) {}

  // What arrived of an upload that was cut short is not sent again.
  absl::Status Upload(std::vector<Digest> digests);

  // The manifests of `releases`, and `digests` with them.
  absl::Status UploadManifests(absl::Span<const ReleasePtr> releases,
                               std::vector<Digest> digests = {});

  // Compressed, as they were sent.
  uint64_t uploaded_bytes() const { return uploaded_bytes_; }

 private:
  // A small blob, or a chunk of a large one.
  struct Piece {
    Digest digest;
    Digest blob;
    uint64_t offset;
    size_t size;
  };

  absl::StatusOr<std::vector<Digest>> FindMissing(std::vector<Digest> digests);
  absl::StatusOr<std::vector<Piece>> Chunks(const Digest& blob);
  absl::Status SendPieces(const std::vector<Piece>& pieces);
  absl::Status SendBatch(absl::Span<const Piece> pieces);

  Server& server_;
  Workspace& workspace_;
  const StageProgress progress_;
  const std::stop_token stop_;
  std::atomic<uint64_t> uploaded_bytes_ = 0;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_UPLOADER_H_
