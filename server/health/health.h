#ifndef MODCAST_SERVER_HEALTH_HEALTH_H_
#define MODCAST_SERVER_HEALTH_HEALTH_H_

#include <atomic>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "server/store/store.h"

namespace modcast {

// Whether a balancer should send calls here. It reads from the store on a
// thread of its own, so asking never waits for the database. Thread-safe.
class Health {
 public:
  explicit Health(Store& store);
  ~Health();

  // Unavailable, with a reason that anyone may see, unless all is well.
  absl::Status Check() const ABSL_LOCKS_EXCLUDED(mu_);
  // From now on the answer is no.
  void MarkStopping() { stopping_ = true; }

 private:
  void Probe() ABSL_LOCKS_EXCLUDED(mu_);

  Store& store_;
  std::atomic<bool> stopping_ = false;
  mutable absl::Mutex mu_;
  bool failed_ ABSL_GUARDED_BY(mu_) = false;
  // When the probe under way counts as failed.
  absl::Time overdue_ ABSL_GUARDED_BY(mu_) = absl::InfiniteFuture();
  absl::Notification done_;
  std::jthread thread_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_HEALTH_HEALTH_H_
