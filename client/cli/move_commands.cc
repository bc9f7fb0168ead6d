#include <algorithm>
#include <future>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/cli/changes.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/move_reports.h"
#include "client/cli/output.h"
#include "client/publish/next_state.h"
#include "client/publish/uploader.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

void ReportOutcome(const Context& context, const MoveOutcome& outcome,
                   absl::string_view remark) {
  report::Move report = ReportState(ToProto(outcome.move));
  report.set_moved(outcome.moved);
  const std::optional<PublicKey> signer =
      PublicKey::ClaimedBy(outcome.signature);
  if (signer) report.set_signer(signer->Hex());
  if (context.arguments.json) return PrintJson(report);
  Say(absl::StrCat(outcome.moved ? "" : "Nothing changed: ", outcome.move.Ref(),
                   outcome.moved ? " is " : " is already ",
                   DescribeState(report), remark,
                   signer ? ", signed by " + signer->ShortHex() : ""));
  PrintLine(report.release());
}

// For a move that builds on the head, and whose --vouch is for the release that
// it goes to. A server could put an unsigned head at that release.
absl::Status CheckHeadIsSigned(const MoveOptions& options,
                               const Resolved& head) {
  if (!options.key || !head.move || head.signer) return absl::OkStatus();
  return absl::PermissionDeniedError(
      head.move->Ref() +
      " is not signed by a trusted key, and --vouch is only for the release to "
      "move to; check the head and sign it first, with 'modcast reissue'");
}

absl::StatusOr<ChannelState> Promoted(Server& server,
                                      const Arguments& arguments,
                                      const ReleasePtr& source,
                                      const Resolved& head) {
  ChannelState whole{.release = source->id()};
  if (!arguments.only.empty()) {
    ASSIGN_OR_RETURN(const auto taken,
                     Pick(source->distributions(), arguments.only));
    ASSIGN_OR_RETURN(const auto workspace, Workspace::Create());
    Uploader uploader(server, *workspace, [](auto...) {});
    ASSIGN_OR_RETURN(const NextState next,
                     ComposeState(server, taken, head, {.update = true}));
    RETURN_IF_ERROR(uploader.UploadManifests(next.releases));
    whole = next.state;
  }
  if (arguments.percent == 100) return whole;
  if (!head.release) {
    return absl::FailedPreconditionError(
        "a new channel has no release for the other hosts; promote without "
        "--percent first");
  }
  ChannelState state{.release = head.release->id()};
  if (whole.release != state.release)
    state.canary = {whole.release, arguments.percent};
  return state;
}

// Returns once every host with a process on the channel has fetched the move.
absl::Status WaitForHosts(Server& server, const Move& move,
                          absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  ProgressBar bar;
  while (true) {
    ASSIGN_OR_RETURN(const std::vector<v1::Host> hosts, server.ListHosts());
    std::set<std::string> connected;
    std::set<std::string> lagging;
    for (const v1::Host& host : hosts) {
      const auto held = host.holdings().find(move.channel.str());
      if (held == host.holdings().end()) continue;
      connected.insert(host.name());
      if (held->second < move.generation) lagging.insert(host.name());
    }
    if (lagging.empty()) {
      Say(absl::StrCat(move.Ref(), " has reached all of ",
                       Plural(connected.size(), "connected host")));
      return absl::OkStatus();
    }
    if (absl::Now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat(
          "the channel has moved, but after ", absl::FormatDuration(timeout),
          " ", lagging.size(), " of ",
          Plural(connected.size(), "connected host"), " lack ", move.Ref(),
          ": ", absl::StrJoin(lagging, ", ")));
    }
    bar.Update("Hosts", connected.size() - lagging.size(), connected.size());
    absl::SleepFor(absl::Milliseconds(100 + hosts.size()));
  }
}

// `likely` is a release that the channel may have moved to, or null.
absl::Status Finish(const Context& context, Server& server,
                    const Resolved& before, const MoveOutcome& outcome,
                    absl::string_view remark, ReleasePtr likely = nullptr) {
  if (!context.arguments.json) {
    const ChannelState& state = outcome.move.state;
    const Digest& id = state.canary ? state.canary->release : state.release;
    if (!likely || likely->id() != id) {
      ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(id.Hex()));
      ASSIGN_OR_RETURN(const Resolved now,
                       Resolve(server, ref, {.known = before.release}));
      likely = now.release;
    }
    ASSIGN_OR_RETURN(const auto changes,
                     ListChanges(before.release.get(), *likely, nullptr));
    SayChanges(changes);
  }
  ReportOutcome(context, outcome, remark);
  if (!context.arguments.wait) return absl::OkStatus();
  return WaitForHosts(server, outcome.move, context.arguments.timeout);
}

absl::Status NoSuchChannel(const MoveOptions& options) {
  return absl::NotFoundError("there is no channel '" + options.channel.str() +
                             "'");
}

// The last move with another state than the head's. Each move says, under its
// signature, which one it follows, so a server cannot pass off an older one.
absl::StatusOr<Move> LastOtherMove(Server& server, const Move& head,
                                   Verifier* verifier) {
  Move move = head;
  while (move.state == head.state) {
    if (move.previous() == 0) {
      return absl::FailedPreconditionError(
          absl::StrCat(head.channel.str(), " has had only one ",
                       head.previous() == 0 ? "move" : "state",
                       ", so there is nothing to go back to"));
    }
    ASSIGN_OR_RETURN(
        const Ref ref,
        Ref::Parse(absl::StrCat(head.channel.str(), "@", move.previous())));
    ASSIGN_OR_RETURN(const Resolved earlier,
                     Resolve(server, ref, {.verifier = verifier}));
    if (!earlier.move) return absl::DataLossError("the server gave no move");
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

}  // namespace

absl::Status PromoteCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(arguments.ref));
  ASSIGN_OR_RETURN(
      const MoveOptions options,
      context.MoveOptionsFor(arguments.other_ref, v1::Move::PROMOTE));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  auto resolving = std::async(std::launch::async, [&] {
    return Resolve(*server, ref, {.verifier = options.verifier.get()});
  });
  absl::StatusOr<Resolved> reading = ReadHead(*server, options);
  ASSIGN_OR_RETURN(const Resolved source, resolving.get());
  ASSIGN_OR_RETURN(const Resolved head, std::move(reading));
  const auto decide = [&](const Resolved& now) -> absl::StatusOr<ChannelState> {
    if (arguments.percent < 100 || !arguments.only.empty()) {
      RETURN_IF_ERROR(CheckHeadIsSigned(options, now));
    }
    return Promoted(*server, arguments, source.release, now);
  };
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, options, head, decide));
  return Finish(context, *server, head, outcome,
                head.move ? "" : ", in a new channel", source.release);
}

absl::Status RollbackCommand(const Context& context) {
  ASSIGN_OR_RETURN(
      MoveOptions options,
      context.MoveOptionsFor(context.arguments.ref, v1::Move::ROLLBACK));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved head, ReadHead(*server, options));
  if (!head.move) return NoSuchChannel(options);
  RETURN_IF_ERROR(CheckHeadIsSigned(options, head));
  ASSIGN_OR_RETURN(const Move other,
                   LastOtherMove(*server, *head.move, options.verifier.get()));
  const Move earlier = Undone(*head.move, other);
  // If someone else moves the channel first, the last move is no longer the one
  // that the user meant to undo.
  ASSIGN_OR_RETURN(options.if_at, Ref::Parse(head.move->Ref()));
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, options, head,
                               [&](const Resolved&) { return earlier.state; }));
  return Finish(context, *server, head, outcome,
                earlier.generation > 0
                    ? absl::StrCat(", as ", earlier.Ref(), " was")
                    : ", on all hosts");
}

absl::Status ReissueCommand(const Context& context) {
  ASSIGN_OR_RETURN(
      MoveOptions options,
      context.MoveOptionsFor(context.arguments.ref, v1::Move::PROMOTE));
  if (options.message.empty()) options.message = "Reissued";
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved head, ReadHead(*server, options));
  const auto keep = [&](const Resolved& now) -> absl::StatusOr<ChannelState> {
    if (!now.move) return NoSuchChannel(options);
    return now.move->state;
  };
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, options, head, keep));
  ReportOutcome(context, outcome, "");
  if (!context.arguments.wait) return absl::OkStatus();
  return WaitForHosts(*server, outcome.move, context.arguments.timeout);
}

}  // namespace modcast
