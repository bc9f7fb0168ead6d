#include "client/cli/command.h"
#include "client/cli/moving.h"

namespace modcast {
namespace {

struct LogOptions {
  void Declare(Flags& flags) {
    flags.Word("CHANNEL", channel, "Default: the channel of the settings");
    flags.Count("-n,--limit N", limit, "Show only this many");
  }

  std::string channel;
  int64_t limit = 0;
};

absl::Status LogCommand(const Context& context, const LogOptions& options) {
  ASSIGN_OR_RETURN(const Ref ref, context.RefOrChannel(options.channel));
  ASSIGN_OR_RETURN(const ChannelName channel, ChannelName::Parse(ref.str()));
  v1::ListMovesRequest request;
  request.set_channel(channel.str());
  request.set_limit(options.limit);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const auto moves, server->ListMoves(request));
  PrintMoves(moves, server->access().trust, context.json);
  return absl::OkStatus();
}

const Command kLog("log", Task::kInspect,
                   "List a channel's moves, newest first",
                   "modcast log prod -n 10", LogCommand);

}  // namespace
}  // namespace modcast
