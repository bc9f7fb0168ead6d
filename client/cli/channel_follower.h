#ifndef MODCAST_CLIENT_CLI_CHANNEL_FOLLOWER_H_
#define MODCAST_CLIENT_CLI_CHANNEL_FOLLOWER_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "client/cli/context.h"
#include "client/cli/supervisor.h"

namespace modcast {

// Works out how to start a command again, each time its channel moves.
class ChannelFollower {
 public:
  using LaunchPlanner = std::function<absl::StatusOr<Launch>(const Context&)>;

  ChannelFollower(Context context, LaunchPlanner plan, const Launch& running);

  // Blocks until another release is on this host, whole, and the command can
  // start on it. Says on stderr what goes wrong meanwhile, and keeps trying.
  Launch Next();

 private:
  absl::StatusOr<std::optional<Launch>> Step();
  // The agent's reply, once it has laid out what the channel names now.
  absl::StatusOr<Message> Prefetch(const AgentClient& agent) const;

  Context context_;
  LaunchPlanner plan_;
  std::string release_;
  std::string position_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_CHANNEL_FOLLOWER_H_
