#ifndef MODCAST_CLIENT_LAUNCH_AGENT_CLIENT_H_
#define MODCAST_CLIENT_LAUNCH_AGENT_CLIENT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "base/file.h"
#include "client/protocol/requests.h"

namespace modcast {

// The first argument that makes the full client an agent. The cache and the
// idle time follow it, and these descriptors are open.
inline constexpr char kServeAsAgent[] = "--serve-as-agent";
inline constexpr int kAgentLockFd = 3;
inline constexpr int kAgentListenerFd = 4;

// Talks to the agent of one cache. Starting one forks, so use this only while
// the process has a single thread.
class AgentClient {
 public:
  using Progress = std::function<void(uint64_t done, uint64_t total)>;

  AgentClient(fs::path cache, absl::Duration idle_time)
      : cache_(std::move(cache)), idle_time_(idle_time) {}

  const fs::path& cache() const { return cache_; }

  // Starts an agent unless one is there.
  absl::StatusOr<File> Connect() const;

  // Returns the reply, or the error in it. Asks again if the agent goes away.
  template <typename Request>
  absl::StatusOr<typename Request::Reply> Call(
      const Sender& sender, const Request& request,
      const Progress& progress = nullptr) const {
    ASSIGN_OR_RETURN(
        const Message reply,
        Call(EncodeRequest(Request::kOp, sender, request), progress));
    return ReadFields<typename Request::Reply>(reply);
  }
  absl::StatusOr<Message> Call(const Message& request,
                               const Progress& progress = nullptr) const;

  // The agent's account of itself; nothing if none is running.
  absl::StatusOr<std::optional<StatusReply>> Status() const;

  // Returns once the agent has gone; false if there was none. It first sends
  // what records it can, among them those of `sender`.
  absl::StatusOr<bool> Stop(const Sender& sender) const;

 private:
  // False if another agent holds the cache.
  absl::StatusOr<bool> StartIfAbsent() const;

  fs::path cache_;
  absl::Duration idle_time_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_AGENT_CLIENT_H_
