#ifndef MODCAST_CLIENT_PROTOCOL_SOCKET_H_
#define MODCAST_CLIENT_PROTOCOL_SOCKET_H_

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "client/protocol/message.h"

namespace modcast {

// In a cache's directory. Whoever holds the lock owns the socket and the cache.
inline constexpr char kAgentSocket[] = "agent.sock";
inline constexpr char kAgentLock[] = "agent.lock";
inline constexpr char kAgentLog[] = "agent.log";

// Replaces any socket that is there. The caller must hold the lock.
absl::StatusOr<File> ListenAsAgent(const fs::path& cache);
// NotFound if no agent listens.
absl::StatusOr<File> ConnectToAgent(const fs::path& cache);
// Refuses other users.
absl::StatusOr<File> AcceptClient(const File& listener);

// Never raises SIGPIPE.
absl::Status Send(const File& socket, const Message& message);

// Hands each message to `consume`, until that returns false. Aborted if the
// peer goes away first, and Unavailable if it is silent for 30 seconds.
absl::Status Receive(const File& socket,
                     absl::FunctionRef<bool(Message)> consume);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PROTOCOL_SOCKET_H_
