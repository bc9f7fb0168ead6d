#ifndef MODCAST_CLIENT_LAUNCH_LAUNCH_H_
#define MODCAST_CLIENT_LAUNCH_LAUNCH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/launch/local_context.h"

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

// One start of a command.
struct Launch {
  // Replaces this process. Returns only if that failed.
  absl::Status Exec() const;

  fs::path program;
  std::vector<std::string> command;
  Environment environment;
  // Where its processes put their logs, and as what host. These are unset if a
  // Python is to pick the release.
  fs::path logs;
  std::string host;
  // The view to keep in the cache while the command runs, if no Python may.
  fs::path held_view;
};

// How to start `command` so that its Pythons import from the channel.
absl::StatusOr<Launch> PlanLaunch(const LocalContext& context,
                                  const std::vector<std::string>& command,
                                  OnUpdate on_update);

// The same, with the release picked now and not by the command's Python.
absl::StatusOr<Launch> PlanResolvedLaunch(
    const LocalContext& context, const std::vector<std::string>& command,
    bool keeps_pin);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_LAUNCH_H_
