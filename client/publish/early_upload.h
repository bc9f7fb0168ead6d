#ifndef MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_
#define MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_

#include <cstdint>
#include <memory>
#include <stop_token>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "client/publish/draft.h"
#include "client/publish/uploader.h"

namespace modcast {

// Uploads the files of projects that are new to the channel, and all projects'
// new bytecode, in the background, so that the link and the server are not idle
// while sources are compiled. Source trees wait: compiling may yet refuse them.
// A failure here only ends the head start; the upload proper will meet it
// again, and report it.
class EarlyUpload {
 public:
  EarlyUpload(Server& server, Workspace& workspace);
  ~EarlyUpload() { stop_.request_stop(); }

  // `previous` is the channel's release, or null.
  void AddFiles(const std::vector<Draft>& drafts, const Release* previous);

  // Thread-safe.
  void AddCode(const Draft& draft, const Node& code);
  // Stops, and removes from `blobs` those that the server now has. Returns the
  // bytes that were sent. Add nothing afterwards.
  uint64_t Finish(std::vector<Digest>& blobs);

 private:
  void Add(const Node& file) ABSL_LOCKS_EXCLUDED(mu_);

  std::stop_source stop_;
  Uploader uploader_;
  absl::flat_hash_set<Digest> stored_;  // The thread's, until it is joined.
  absl::Mutex mu_;
  // What waits until it is enough to be worth round trips of its own.
  std::vector<Digest> step_ ABSL_GUARDED_BY(mu_);
  uint64_t step_size_ ABSL_GUARDED_BY(mu_) = 0;
  std::unique_ptr<ThreadPool> thread_ = std::make_unique<ThreadPool>(1);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_EARLY_UPLOAD_H_
