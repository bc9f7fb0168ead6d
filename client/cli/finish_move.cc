#include "client/cli/finish_move.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/console.h"
#include "base/text.h"
#include "client/cli/changes.h"
#include "client/cli/move_reports.h"
#include "client/cli/output.h"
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
  if (context.json) return PrintJson(report);
  Say(absl::StrCat(outcome.moved ? "" : "Nothing changed: ", outcome.move.Ref(),
                   outcome.moved ? " is " : " is already ",
                   DescribeState(report), remark,
                   signer ? ", signed by " + signer->ShortHex() : ""));
  PrintLine(report.release());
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

}  // namespace

absl::Status CheckHeadIsSigned(const MoveOptions& options,
                               const Resolved& head) {
  if (!options.key || !head.move || head.signer) return absl::OkStatus();
  return absl::PermissionDeniedError(
      head.move->Ref() +
      " is not signed by a trusted key, and --vouch is only for the release to "
      "move to; check the head and sign it first, with 'modcast reissue'");
}

absl::Status NoSuchChannel(const MoveOptions& options) {
  return absl::NotFoundError("there is no channel '" + options.channel.str() +
                             "'");
}

absl::Status SayMoveChanges(const Context& context, Server& server,
                            const Resolved& before, const MoveOutcome& outcome,
                            ReleasePtr likely) {
  if (context.json) return absl::OkStatus();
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
  return absl::OkStatus();
}

absl::Status FinishMove(const Context& context, Server& server,
                        const MoveFlags& flags, const MoveOutcome& outcome,
                        absl::string_view remark) {
  ReportOutcome(context, outcome, remark);
  if (!flags.wait) return absl::OkStatus();
  return WaitForHosts(server, outcome.move, flags.timeout);
}

}  // namespace modcast
