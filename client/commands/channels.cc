#include "client/cli/command.h"
#include "client/cli/moving.h"

namespace modcast {
namespace {

absl::Status ChannelsCommand(const Context& context) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const auto moves, server->ListChannels());
  PrintMoves(moves, server->access().trust, context.json);
  return absl::OkStatus();
}

const Command kChannels("channels", Task::kInspect, "List the channels",
                        "modcast channels --json", ChannelsCommand);

}  // namespace
}  // namespace modcast
