#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

report::Move ReportState(const v1::Move& move) {
  report::Move report;
  report.set_channel(move.channel());
  report.set_generation(move.generation());
  report.set_release(move.release());
  if (move.canary_percent() > 0) {
    report.set_canary_release(move.canary_release());
    report.set_canary_percent(move.canary_percent());
  }
  return report;
}

std::string DescribeState(const report::Move& move) {
  std::string text = move.release().substr(0, Digest::kShortHexSize);
  if (move.has_canary_release()) {
    absl::StrAppend(&text, ", ", move.canary_percent(), "% on ",
                    move.canary_release().substr(0, Digest::kShortHexSize));
  }
  return text;
}

void ReportOutcome(const Context& context, const MoveOutcome& outcome,
                   absl::string_view remark) {
  report::Move report = ReportState(ToProto(outcome.move));
  report.set_moved(outcome.moved);
  if (context.arguments.json) return PrintJson(report);
  Say(absl::StrCat(outcome.moved ? "" : "Nothing changed: ", outcome.move.Ref(),
                   outcome.moved ? " is " : " is already ",
                   DescribeState(report), remark));
  PrintLine(report.release());
}

// Prints the moves that `list` streams.
absl::Status PrintMoves(
    const Context& context,
    absl::FunctionRef<absl::Status(Server&, Server::Reader<v1::Move>)> list) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  std::vector<std::vector<std::string>> rows = {
      {"REF", "RELEASE", "TIME", "ACTION", "BY", "MESSAGE"}};
  RETURN_IF_ERROR(list(*server, [&](const v1::Move& move) {
    report::Move report = ReportState(move);
    report.set_action(ActionName(move.action()));
    report.set_time(absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(move.time().seconds()),
        absl::UTCTimeZone()));
    report.set_identity(move.identity());
    report.set_message(move.message());
    if (context.arguments.json) {
      PrintJson(report);
    } else {
      rows.push_back({absl::StrCat(move.channel(), "@", move.generation()),
                      DescribeState(report), report.time(), report.action(),
                      move.identity(),
                      move.message().substr(0, move.message().find('\n'))});
    }
    return absl::OkStatus();
  }));
  if (context.arguments.json) return absl::OkStatus();
  if (rows.size() == 1) {
    Say("There are no channels yet; 'modcast publish' makes one");
  } else {
    PrintTable(rows);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PromoteCommand(const Context& context) {
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(context.arguments.ref));
  ASSIGN_OR_RETURN(
      const MoveOptions options,
      context.MoveOptionsFor(context.arguments.other_ref, v1::Move::PROMOTE));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved source, Resolve(*server, ref));
  ASSIGN_OR_RETURN(const Resolved head,
                   ReadHead(*server, options, source.release));
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, options, head, [&](const Resolved&) {
                     return ChannelState{.release = source.release->id()};
                   }));
  ReportOutcome(context, outcome, head.move ? "" : ", in a new channel");
  return absl::OkStatus();
}

absl::Status RollbackCommand(const Context& context) {
  ASSIGN_OR_RETURN(
      MoveOptions options,
      context.MoveOptionsFor(context.arguments.ref, v1::Move::ROLLBACK));
  const std::string& channel = options.channel.str();
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved head, ReadHead(*server, options));
  if (!head.move)
    return absl::NotFoundError("there is no channel '" + channel + "'");
  if (head.move->generation == 1) {
    return absl::FailedPreconditionError(
        channel + " has had only one move, so there is nothing to go back to");
  }
  ASSIGN_OR_RETURN(
      const Ref ref,
      Ref::Parse(absl::StrCat(channel, "@", head.move->generation - 1)));
  ASSIGN_OR_RETURN(const Resolved earlier, Resolve(*server, ref));
  if (!earlier.move) return absl::DataLossError("the server gave no move");
  // If someone else moves the channel first, the last move is no longer the one
  // that the user meant to undo.
  ASSIGN_OR_RETURN(options.if_at, Ref::Parse(head.move->Ref()));
  ASSIGN_OR_RETURN(const MoveOutcome outcome,
                   MoveChannel(*server, options, head, [&](const Resolved&) {
                     return earlier.move->state;
                   }));
  ReportOutcome(context, outcome, absl::StrCat(", as ", ref.str(), " was"));
  return absl::OkStatus();
}

absl::Status ResolveCommand(const Context& context) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveRef(*server, context.arguments.ref));
  report::Resolution report;
  report.set_release(resolved.release->id().Hex());
  if (resolved.move) {
    report.set_channel(resolved.move->channel.str());
    report.set_generation(resolved.move->generation);
  }
  context.arguments.json ? PrintJson(report) : PrintLine(report.release());
  return absl::OkStatus();
}

absl::Status ChannelsCommand(const Context& context) {
  return PrintMoves(context, [](Server& server, Server::Reader<v1::Move> read) {
    return server.ListChannels(read);
  });
}

absl::Status LogCommand(const Context& context) {
  ASSIGN_OR_RETURN(const Ref ref, context.RefOrChannel(context.arguments.ref));
  ASSIGN_OR_RETURN(const ChannelName channel, ChannelName::Parse(ref.str()));
  v1::ListMovesRequest request;
  request.set_channel(channel.str());
  request.set_limit(context.arguments.limit);
  return PrintMoves(context,
                    [&](Server& server, Server::Reader<v1::Move> read) {
                      return server.ListMoves(request, read);
                    });
}

}  // namespace modcast
