#ifndef MODCAST_CLIENT_AGENT_BACKOFF_H_
#define MODCAST_CLIENT_AGENT_BACKOFF_H_

#include <algorithm>

#include "absl/random/random.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace modcast {

// The pauses between tries at a server. They grow, and are spread at random so
// that a fleet does not come back to a restarted server all at once.
class Backoff {
 public:
  // An outage may end at any moment. A refusal or a full disk lasts.
  absl::Duration After(const absl::Status& failure) {
    const absl::Duration longest = failure.ok() || absl::IsUnavailable(failure)
                                       ? absl::Seconds(4)
                                       : absl::Minutes(1);
    pause_ = std::clamp(2 * pause_, absl::Milliseconds(200), longest);
    thread_local absl::InsecureBitGen random;
    return pause_ * absl::Uniform(random, 0.5, 1.0);
  }

  void Reset() { pause_ = absl::ZeroDuration(); }

 private:
  absl::Duration pause_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_BACKOFF_H_
