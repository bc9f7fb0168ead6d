#ifndef MODCAST_CLIENT_REMOTE_RETRY_SCHEDULE_H_
#define MODCAST_CLIENT_REMOTE_RETRY_SCHEDULE_H_

#include <grpcpp/support/status.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/backoff.h"

namespace modcast {

// Why one try at a call got no answer from a server.
struct Outage {
  enum class Kind {
    // No server is at the address, as far as can be told. None got the call.
    kAbsent,
    // Time ran out.
    kSilent,
    // The call was cut, or a server or its balancer cannot take it just now.
    kPassing,
  };

  Kind kind;
  std::string reason;  // A few words, for the user.
};

// Nothing if `status` is a server's answer. `connected` is false if the try
// ended because no connection could be made.
std::optional<Outage> AsOutage(const grpc::Status& status, bool connected);

// Decides when a call is tried again. Tries come in rounds of one for each
// address, with a pause after each round.
class RetrySchedule {
 public:
  RetrySchedule(size_t addresses, absl::Duration patience, absl::Time now)
      : outages_(addresses),
        tries_left_(addresses),
        patience_(patience),
        last_contact_(now) {}

  // Among how many tries the time that is left is to be shared. The next try
  // starts when this one, on a connection that `is_new` or not, has had its
  // share.
  int64_t Shares(bool is_new) const {
    return static_cast<int64_t>(tries_left_) + IsFree(is_new);
  }

  // Returns the pause before the next try, or nothing if there is to be none.
  std::optional<absl::Duration> Fail(size_t address, bool is_new, Outage outage,
                                     absl::Time outage_start, absl::Time now);

  // What was wrong at the addresses, each thing once.
  std::string Reasons() const;

 private:
  // An old connection may have died in silence, which says nothing of its
  // address. So a first try on one is not counted.
  bool IsFree(bool is_new) const {
    return !is_new && outage_start_ == absl::InfiniteFuture();
  }

  std::vector<std::optional<Outage>> outages_;  // The last at each address.
  size_t tries_left_;                           // In this round.
  absl::Duration patience_;
  absl::Time last_contact_;  // Or the start of the call.
  absl::Time outage_start_ = absl::InfiniteFuture();
  Backoff backoff_{absl::Milliseconds(40), absl::Seconds(1)};
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_RETRY_SCHEDULE_H_
