#ifndef MODCAST_CLIENT_LAUNCH_LAUNCH_H_
#define MODCAST_CLIENT_LAUNCH_LAUNCH_H_

#include <string>
#include <vector>

#include "client/launch/local_context.h"

namespace modcast {

// One start of a command.
struct Launch {
  // Replaces this process. Returns only if that failed.
  absl::Status Exec() const;

  fs::path program;
  std::vector<std::string> command;
  Environment environment;
};

// How to start `command` so that its Pythons import from the channel.
// `on_update` is "swap", "restart" or empty.
absl::StatusOr<Launch> PlanLaunch(const LocalContext& context,
                                  const std::vector<std::string>& command,
                                  const std::string& on_update);

// The environment in which Pythons run the release that the agent picks now.
absl::StatusOr<Environment> EnvironmentWithRelease(const LocalContext& context);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_LAUNCH_H_
