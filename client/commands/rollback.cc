#include "client/cli/command.h"
#include "client/cli/moving.h"

namespace modcast {
namespace {

struct RollbackOptions {
  void Declare(Flags& flags) {
    flags.Word("CHANNEL", channel, "The channel to move back")->required();
    move.Declare(flags);
    move.DeclareWait(flags);
  }

  std::string channel;
  MoveFlags move;
};

// The last move with another state than the head's. Each move says, under its
// signature, which one it follows, so a server cannot pass off an older one.
absl::StatusOr<Move> LastOtherMove(Server& server, const Move& head,
                                   Verifier* verifier) {
  Move move = head;
  while (move.state == head.state) {
    if (move.previous() == 0) {
      return FailedPrecondition(head.channel.str(), " has had only one ",
                                head.previous() == 0 ? "move" : "state",
                                ", so there is nothing to go back to");
    }
    ASSIGN_OR_RETURN(
        const Ref ref,
        Ref::Parse(absl::StrCat(head.channel.str(), "@", move.previous())));
    ASSIGN_OR_RETURN(const Resolved earlier,
                     Resolve(server, ref, {.verifier = verifier}));
    if (!earlier.move) return DataLoss("the server gave no move");
    move = *earlier.move;
  }
  return move;
}

// The move `earlier`; or, numbered 0, the stable side of a canary that is being
// taken back or has already been ended.
Move Undone(const Move& head, const Move& earlier) {
  const ChannelState& before = earlier.state;
  // An update beside a canary changed both sides, and is undone on both.
  if (!before.canary ||
      (head.state.canary && head.state.release != before.release)) {
    return earlier;
  }
  return Move{head.channel, 0, {.release = before.release}};
}

absl::Status RollbackCommand(const Context& context,
                             const RollbackOptions& options) {
  ASSIGN_OR_RETURN(MoveOptions move, options.move.For(context, options.channel,
                                                      v1::Move::ROLLBACK));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved head, ReadHead(*server, move));
  if (!head.move) return NoSuchChannel(move);
  RETURN_IF_ERROR(CheckHeadIsSigned(move, head));
  ASSIGN_OR_RETURN(const Move other,
                   LastOtherMove(*server, *head.move, move.verifier.get()));
  const Move earlier = Undone(*head.move, other);
  // If someone else moves the channel first, the last move is no longer the one
  // that the user meant to undo.
  ASSIGN_OR_RETURN(move.if_at, Ref::Parse(head.move->Ref()));
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, move, head,
                               [&](const Resolved&) { return earlier.state; }));
  RETURN_IF_ERROR(SayMoveChanges(context, *server, head, outcome));
  return FinishMove(context, *server, options.move, outcome,
                    earlier.generation > 0
                        ? absl::StrCat(", as ", earlier.Ref(), " was")
                        : ", on all hosts");
}

const Command kRollback("rollback", Task::kShip,
                        "Undo a channel's last move, with a new move",
                        "modcast rollback prod -m 'Breaks invoices'",
                        RollbackCommand);

}  // namespace
}  // namespace modcast
