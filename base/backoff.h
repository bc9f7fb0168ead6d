#ifndef MODCAST_BASE_BACKOFF_H_
#define MODCAST_BASE_BACKOFF_H_

#include <algorithm>

#include "absl/random/random.h"
#include "absl/time/time.h"

namespace modcast {

// The pauses between tries. They double, and are spread at random so that a
// fleet does not come back to a restarted server all at once.
class Backoff {
 public:
  Backoff(absl::Duration first, absl::Duration longest)
      : first_(first), longest_(longest) {}

  // At most the nominal pause, and at least half of it.
  absl::Duration Next() {
    pause_ = std::clamp(2 * pause_, first_, longest_);
    thread_local absl::InsecureBitGen random;
    return pause_ * absl::Uniform(random, 0.5, 1.0);
  }

  void Reset() { pause_ = absl::ZeroDuration(); }

 private:
  absl::Duration first_;
  absl::Duration longest_;
  absl::Duration pause_;
};

// For background work that waits for a server to come back.
inline Backoff OutageBackoff() {
  return {absl::Milliseconds(200), absl::Seconds(4)};
}

}  // namespace modcast

#endif  // MODCAST_BASE_BACKOFF_H_
