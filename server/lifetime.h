#ifndef MODCAST_SERVER_LIFETIME_H_
#define MODCAST_SERVER_LIFETIME_H_

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "server/health/health.h"
#include "server/rpc/rpc_server.h"

namespace modcast {

// Keeps SIGINT and SIGTERM for RunUntilStopped. Call before any thread starts.
void PrepareSignals();

// Calls `tend` several times a second, until a signal comes.
//
// On SIGTERM it drains: the server reports ill health but goes on answering for
// `drain_time`, so that a balancer notices. Then the calls under way get as
// long again. SIGINT, or a second signal, skips both waits.
//
// If the process is still there ten seconds after this returns, it is ended.
void RunUntilStopped(RpcServer& server, Health& health,
                     absl::Duration drain_time, absl::FunctionRef<void()> tend);

}  // namespace modcast

#endif  // MODCAST_SERVER_LIFETIME_H_
