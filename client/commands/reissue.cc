#include "client/cli/command.h"
#include "client/cli/moving.h"

namespace modcast {
namespace {

struct ReissueOptions {
  void Declare(Flags& flags) {
    flags.Word("CHANNEL", channel, "Its releases and canary stay")->required();
    move.Declare(flags);
    move.DeclareWait(flags);
  }

  std::string channel;
  MoveFlags move;
};

absl::Status ReissueCommand(const Context& context,
                            const ReissueOptions& options) {
  ASSIGN_OR_RETURN(MoveOptions move, options.move.For(context, options.channel,
                                                      v1::Move::PROMOTE));
  if (move.message.empty()) move.message = "Reissued";
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved head, ReadHead(*server, move));
  const auto keep = [&](const Resolved& now) -> absl::StatusOr<ChannelState> {
    if (!now.move) return NoSuchChannel(move);
    return now.move->state;
  };
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, move, head, keep));
  return FinishMove(context, *server, options.move, outcome, "");
}

const Command kReissue(
    "reissue", Task::kShip,
    "Repeat a channel's state as a new move, to sign or renumber it",
    "modcast reissue prod --sign new.key --trust old-and-new.pub",
    ReissueCommand);

}  // namespace
}  // namespace modcast
