#include <string>
#include <vector>

#include "base/times.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/move_reports.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

// Prints the moves that `list` streams.
absl::Status PrintMoves(
    const Context& context,
    absl::FunctionRef<absl::Status(Server&, Server::Reader<v1::Move>)> list) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  std::vector<std::vector<std::string>> rows = {
      {"REF", "RELEASE", "TIME", "ACTION", "BY", "SIGNER", "MESSAGE"}};
  bool any_signed = false;
  RETURN_IF_ERROR(list(*server, [&](const v1::Move& move) {
    report::Move report = ReportState(move);
    report.set_action(ActionName(move.action()));
    report.set_time(FormatUtc(FromProto(move.time())));
    report.set_identity(move.identity());
    report.set_message(move.message());
    report.set_yanked(move.yanked());
    const std::string signer =
        ReportSignature(move, server->access().trust, report);
    any_signed |= !signer.empty();
    if (context.arguments.json) {
      PrintJson(report);
    } else {
      rows.push_back({absl::StrCat(move.channel(), "@", move.generation()),
                      DescribeState(report), report.time(), report.action(),
                      move.identity(), signer.empty() ? "-" : signer,
                      move.message().substr(0, move.message().find('\n'))});
    }
    return absl::OkStatus();
  }));
  if (context.arguments.json) return absl::OkStatus();
  if (!any_signed) {
    for (std::vector<std::string>& row : rows) row.erase(row.end() - 2);
  }
  if (rows.size() == 1) {
    Say("There are no channels yet; 'modcast publish' makes one");
  } else {
    PrintTable(rows);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ResolveCommand(const Context& context) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer(/*inspecting=*/false));
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveTrusted(*server, context.arguments.ref));
  report::Resolution report;
  report.set_release(resolved.release->id().Hex());
  if (resolved.move) {
    report.set_channel(resolved.move->channel.str());
    report.set_generation(resolved.move->generation);
  }
  if (resolved.signer) report.set_signer(resolved.signer->Hex());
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
