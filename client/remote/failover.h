#ifndef MODCAST_CLIENT_REMOTE_FAILOVER_H_
#define MODCAST_CLIENT_REMOTE_FAILOVER_H_

#include <memory>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/remote/tries.h"
#include "client/settings/settings.h"

namespace modcast {

// How hard a call is tried. Whatever this says, every address gets a try while
// there is time.
struct Persistence {
  // For all tries of a unary call together. If it is finite, a try that is slow
  // goes on beside the next, so the call must be free of side effects.
  absl::Duration timeout = absl::InfiniteDuration();
  // How long an outage is waited out, if something is there that may recover.
  absl::Duration patience = absl::Seconds(10);
  // Is added to an error if a try may have taken effect, and lost its answer.
  absl::string_view doubt;
};

// Keeps one connection, to one of a server's addresses, and repeats a call that
// meets an outage on a new connection to the next. A connection that failed is
// never used again, so a server that is back is seen at once. Thread-safe.
class Failover {
 public:
  // `access` must outlive this.
  explicit Failover(const Access& access) : access_(access) {}

  // The server's answer, or Unavailable. Patience counts from the start of the
  // outage, even if an earlier call met that: in a long one, nobody waits.
  absl::Status Call(const Persistence& persistence, Tries& tries);

  // Ends the outage, if there is one. For streams, which answer long before
  // their call returns.
  void NoteAnswer(Connection& connection) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  std::shared_ptr<Connection> Current() ABSL_LOCKS_EXCLUDED(mu_);
  // Goes back to a connection that was only slow.
  void Restore(std::shared_ptr<Connection> connection) ABSL_LOCKS_EXCLUDED(mu_);
  // Moves on from `failed`, and returns when the outage began.
  absl::Time NoteFailure(const std::shared_ptr<Connection>& failed)
      ABSL_LOCKS_EXCLUDED(mu_);

  const Access& access_;
  absl::Mutex mu_;
  std::shared_ptr<Connection> connection_ ABSL_GUARDED_BY(mu_);
  size_t next_address_ ABSL_GUARDED_BY(mu_) = 0;
  // The first and last of the failures since the last answer.
  absl::Time first_failure_ ABSL_GUARDED_BY(mu_);
  absl::Time last_failure_ ABSL_GUARDED_BY(mu_) = absl::InfinitePast();
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_FAILOVER_H_
