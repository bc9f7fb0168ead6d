#ifndef MODCAST_CLIENT_LAUNCH_UPDATE_POLICY_H_
#define MODCAST_CLIENT_LAUNCH_UPDATE_POLICY_H_

#include <cstdint>

#include "absl/time/time.h"

namespace modcast {

enum class OnUpdate : uint8_t { kNothing, kSwap, kHandover, kRestart };

// Whether `modcast run` stays beside the command.
inline bool IsSupervised(OnUpdate mode) {
  return mode == OnUpdate::kHandover || mode == OnUpdate::kRestart;
}

// What `modcast run` does when the channel moves (docs/guides/updates.md).
struct UpdatePolicy {
  OnUpdate on_update = OnUpdate::kNothing;
  absl::Duration ready_timeout = absl::Seconds(90);
  absl::Duration stop_timeout = absl::Seconds(30);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_UPDATE_POLICY_H_
