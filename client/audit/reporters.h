#ifndef MODCAST_CLIENT_AUDIT_REPORTERS_H_
#define MODCAST_CLIENT_AUDIT_REPORTERS_H_

#include <map>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "client/audit/reporter.h"
#include "client/cache/cache_layout.h"

namespace modcast {

// One Reporter for each server and token that the agent has been shown. Tokens
// are never stored, so records wait until their token is next used.
// Thread-safe.
class Reporters {
 public:
  explicit Reporters(CacheLayout layout) : layout_(std::move(layout)) {}

  // Starts it, with this connection and these settings, if it is not running.
  Reporter& For(const std::shared_ptr<Server>& server, const Settings& settings,
                std::function<void(const absl::Status&)> on_refusal)
      ABSL_LOCKS_EXCLUDED(mu_);

  bool has_processes() const ABSL_LOCKS_EXCLUDED(mu_);
  void FlushAll(absl::Time deadline) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  const CacheLayout layout_;
  mutable absl::Mutex mu_;
  std::map<Digest, Reporter> reporters_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AUDIT_REPORTERS_H_
