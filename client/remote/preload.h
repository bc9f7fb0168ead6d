#ifndef MODCAST_CLIENT_REMOTE_PRELOAD_H_
#define MODCAST_CLIENT_REMOTE_PRELOAD_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "client/remote/server.h"
#include "release/digest.h"

namespace modcast {

// The bundles that the server picks for a program, and sends to a host that
// does not know the release yet. That saves a round trip. They wait here,
// unchecked, until they are wanted. Thread-safe.
class Preload {
 public:
  // Makes the call, and returns when it has ended, which it does early if
  // nobody holds `preload` any more. A failure only ends the preload. Call it
  // once, and soon: the methods below wait for it.
  static void Receive(Server& server, const v1::GetSourceRequest& request,
                      const std::weak_ptr<Preload>& preload);

  // Whether the bundle of `tree` is in the preload. If the server is slow to
  // say, nothing is.
  bool Has(const Digest& tree) ABSL_LOCKS_EXCLUDED(mu_);
  // Waits for a compressed segment of that bundle. Nothing if it will not come,
  // or has been taken.
  std::optional<std::string> Take(const Digest& tree, size_t index)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::Status Add(const v1::GetSourceResponse& response)
      ABSL_LOCKS_EXCLUDED(mu_);
  void End() ABSL_LOCKS_EXCLUDED(mu_);

  absl::Mutex mu_;
  absl::CondVar changed_;
  bool is_listed_ ABSL_GUARDED_BY(mu_) = false;
  bool has_ended_ ABSL_GUARDED_BY(mu_) = false;
  std::vector<Digest> trees_ ABSL_GUARDED_BY(mu_);  // In order of arrival.
  size_t arriving_ ABSL_GUARDED_BY(mu_) = 0;
  uint64_t received_ ABSL_GUARDED_BY(mu_) = 0;
  absl::flat_hash_map<Digest, std::vector<std::optional<std::string>>> segments_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_PRELOAD_H_
