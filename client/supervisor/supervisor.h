#ifndef MODCAST_CLIENT_SUPERVISOR_SUPERVISOR_H_
#define MODCAST_CLIENT_SUPERVISOR_SUPERVISOR_H_

#include "client/launch/launch.h"
#include "client/launch/local_context.h"

namespace modcast {

// Does `modcast run`. For a handover or a restart this process stays, keeps the
// command on its channel's release (docs/guides/updates.md), and ends as the
// command does. Otherwise it becomes the command. So this returns only if the
// command cannot be started. Call it while the process has a single thread.
absl::Status RunProgram(const LocalContext& context,
                        const std::vector<std::string>& command,
                        const UpdatePolicy& policy);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_SUPERVISOR_H_
