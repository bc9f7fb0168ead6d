#ifndef MODCAST_SERVER_RPC_SIGNALS_H_
#define MODCAST_SERVER_RPC_SIGNALS_H_

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "absl/container/node_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "server/audit/audit_writer.h"
#include "server/store/store.h"

namespace modcast {

// The topic for new audit records. Each channel's name is a topic too.
inline constexpr char kAuditTopic[] = "@audit";

// Tells streams that something may have changed. It carries no state: they read
// that from the store. It learns of moves and revocations, whichever server
// made them, from the audit log: when one is announced, and else once a second.
// Thread-safe.
class Signals {
 public:
  Signals(Store& store, AuditWriter& audit_writer);
  ~Signals();

  // `wake` must be quick. It is not called after the result has been dropped.
  std::shared_ptr<void> Subscribe(const std::string& topic,
                                  std::function<void()> wake)
      ABSL_LOCKS_EXCLUDED(mu_);

  // Has the log read now, without waiting for that.
  void CatchUp() ABSL_LOCKS_EXCLUDED(follower_mu_);

  void NotifyAll() ABSL_LOCKS_EXCLUDED(mu_);
  void Notify(const std::string& topic) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Follow(int64_t sequence) ABSL_LOCKS_EXCLUDED(follower_mu_);
  // False once it is time to stop.
  bool AwaitTurn() ABSL_LOCKS_EXCLUDED(follower_mu_);

  Store& store_;
  AuditWriter& audit_writer_;
  absl::Mutex mu_;
  absl::node_hash_map<std::string, std::list<std::function<void()>>> watchers_
      ABSL_GUARDED_BY(mu_);

  absl::Mutex follower_mu_;
  bool behind_ ABSL_GUARDED_BY(follower_mu_) = false;
  bool stopping_ ABSL_GUARDED_BY(follower_mu_) = false;
  std::jthread follower_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_SIGNALS_H_
