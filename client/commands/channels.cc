#include "client/cli/command.h"
#include "client/cli/move_reports.h"

namespace modcast {
namespace {

absl::Status ChannelsCommand(const Context& context) {
  return PrintMoves(context, std::mem_fn(&Server::ListChannels));
}

const Registration kChannels({"channels", Task::kInspect, "List the channels",
                              "modcast channels --json"},
                             ChannelsCommand);

}  // namespace
}  // namespace modcast
