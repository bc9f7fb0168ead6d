#include <future>

#include "client/cli/command.h"
#include "client/cli/moving.h"
#include "client/publish/compose.h"
#include "client/publish/uploader.h"
#include "client/publish/workspace.h"

namespace modcast {
namespace {

struct PromoteOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref)->required();
    flags.Word("CHANNEL", channel, "It is created if it is new")->required();
    flags.Repeated(
        "--only DIST", only,
        "Take just this distribution, and keep the channel's others");
    flags.Count("--percent N", percent, "Move only this share of hosts", 100);
    move.Declare(flags);
    move.DeclareTakeOver(flags)->needs("--sign")->excludes("--only",
                                                           "--percent");
    move.DeclareWait(flags);
  }

  std::string ref;
  std::string channel;
  std::vector<std::string> only;
  int64_t percent = 100;
  MoveFlags move;
};

absl::StatusOr<ChannelState> Promoted(Server& server,
                                      const PromoteOptions& options,
                                      const ReleasePtr& source,
                                      const Resolved& head) {
  ChannelState whole{.release = source->id()};
  if (!options.only.empty()) {
    ASSIGN_OR_RETURN(const auto taken,
                     Pick(source->distributions(), options.only));
    ASSIGN_OR_RETURN(const auto workspace, Workspace::Create());
    Uploader uploader(server, *workspace, [](auto...) {});
    ASSIGN_OR_RETURN(const NextState next,
                     ComposeState(server, taken, head, {.update = true}));
    RETURN_IF_ERROR(uploader.UploadManifests(next.releases));
    whole = next.state;
  }
  if (options.percent == 100) return whole;
  if (!head.release) {
    return FailedPrecondition(
        "a new channel has no release for the other hosts; promote without "
        "--percent first");
  }
  ChannelState state{.release = head.release->id()};
  if (whole.release != state.release)
    state.canary = {whole.release, static_cast<uint32_t>(options.percent)};
  return state;
}

absl::Status PromoteCommand(const Context& context,
                            const PromoteOptions& options) {
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(options.ref));
  ASSIGN_OR_RETURN(
      const MoveOptions move,
      options.move.For(context, options.channel, v1::Move::PROMOTE));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  auto resolving = std::async(std::launch::async, [&] {
    return Resolve(*server, ref, {.verifier = move.verifier.get()});
  });
  absl::StatusOr<Resolved> reading = ReadHead(*server, move);
  ASSIGN_OR_RETURN(const Resolved source, resolving.get());
  ASSIGN_OR_RETURN(const Resolved head, std::move(reading));
  const auto decide = [&](const Resolved& now) -> absl::StatusOr<ChannelState> {
    if (options.percent < 100 || !options.only.empty()) {
      RETURN_IF_ERROR(CheckHeadIsSigned(move, now));
    }
    return Promoted(*server, options, source.release, now);
  };
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, move, head, decide));
  RETURN_IF_ERROR(
      SayMoveChanges(context, *server, head, outcome, source.release));
  return FinishMove(context, *server, options.move, outcome,
                    head.move ? "" : ", in a new channel");
}

const Command kPromote("promote", Task::kShip, "Move a channel to a release",
                       "modcast promote staging prod", PromoteCommand);

}  // namespace
}  // namespace modcast
