#ifndef MODCAST_CLIENT_AGENT_DAEMON_H_
#define MODCAST_CLIENT_AGENT_DAEMON_H_

#include "absl/time/time.h"
#include "base/file.h"

namespace modcast {

// The life of an agent that AgentClient started. It exits when it is told to,
// when it has been idle for `idle_time`, or when its socket is deleted.
//
// It never winds down: whatever it is doing is safe to cut short, and a client
// whose request is cut asks a new agent.
[[noreturn]] void ServeAsAgent(const fs::path& cache, absl::Duration idle_time);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_DAEMON_H_
