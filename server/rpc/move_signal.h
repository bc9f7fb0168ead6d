#ifndef MODCAST_SERVER_RPC_MOVE_SIGNAL_H_
#define MODCAST_SERVER_RPC_MOVE_SIGNAL_H_

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "absl/container/node_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace modcast {

// Tells watchers that a channel may have moved. It carries no state: they read
// that from the store. Thread-safe.
class MoveSignal {
 public:
  // `wake` must be quick. It is not called after the result has been dropped.
  std::shared_ptr<void> Subscribe(const std::string& channel,
                                  std::function<void()> wake)
      ABSL_LOCKS_EXCLUDED(mu_);

  void Notify(const std::string& channel) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::Mutex mu_;
  absl::node_hash_map<std::string, std::list<std::function<void()>>> watchers_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_MOVE_SIGNAL_H_
