#ifndef MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_
#define MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_

#include <cstdint>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "client/publish/draft.h"
#include "client/publish/uploader.h"

namespace modcast {

// Uploads the files of projects that are new to the channel, in the background,
// so that the link and the server are not idle while sources are compiled.
// Source trees wait: compiling may yet refuse them. A failure here only ends
// the head start; the upload proper will meet it again, and report it.
class EarlyUpload {
 public:
  EarlyUpload(Server& server, Workspace& workspace);

  // Call at most once. `previous` is the channel's release, or null.
  void Start(const std::vector<Draft>& drafts, const Release* previous);

  // Stops, and removes from `blobs` those that the server now has. Returns the
  // bytes that were sent.
  uint64_t Finish(std::vector<Digest>& blobs);

 private:
  void Send(const std::vector<Digest>& blobs, const std::stop_token& stop);

  const Workspace& workspace_;
  Uploader uploader_;
  absl::flat_hash_set<Digest> stored_;  // The thread's, until it is joined.
  std::jthread thread_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_
