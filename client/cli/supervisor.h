#ifndef MODCAST_CLIENT_CLI_SUPERVISOR_H_
#define MODCAST_CLIENT_CLI_SUPERVISOR_H_

#include <functional>

#include "absl/time/time.h"
#include "client/launch/launch.h"

namespace modcast {

// Runs `first`. Whenever `next`, which is called on another thread and may
// block for ever, gives another, sends the command SIGTERM, then SIGKILL after
// `stop_timeout`, and starts that one. Signals pass through to the command.
// When it ends unasked, this process ends in the same way: so this returns only
// if it fails. Call it while the process has a single thread.
absl::Status Supervise(const Launch& first, std::function<Launch()> next,
                       absl::Duration stop_timeout);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_SUPERVISOR_H_
