#include <algorithm>

#include "absl/time/clock.h"
#include "base/text.h"
#include "client/cli/changes.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/publish/publish.h"

namespace modcast {
namespace {

// A script may publish the moment after it has started a local server.
void WaitForLocalServer(const Context& context) {
  if (!context.settings.servers[0].address.IsLoopback()) return;
  const absl::Time deadline = absl::Now() + absl::Seconds(2);
  while (absl::Now() < deadline) {
    const auto server = context.OpenServer();
    if (!absl::IsUnavailable(server.ok() ? (*server)->WhoAmI().status()
                                         : server.status())) {
      return;
    }
    absl::SleepFor(absl::Milliseconds(25));
  }
}

PublishOptions OptionsFrom(const Context& context) {
  const Arguments& arguments = context.arguments;
  return {.inputs = arguments.inputs,
          .pythons = arguments.pythons.empty()
                         ? std::vector{context.settings.python}
                         : arguments.pythons,
          .optimizations = arguments.optimizations,
          .scan = {arguments.include, arguments.exclude},
          .compose = {arguments.update, arguments.prune, arguments.remove},
          .preferred = arguments.prefer,
          .only = arguments.only,
          .allow_syntax_errors = arguments.allow_syntax_errors,
          .dry_run = arguments.dry_run};
}

void SayWhatWasPublished(const report::Publish& report,
                         const Published& result) {
  Say(absl::StrCat(
      report.moved() ? "Published " : "Nothing changed: ", report.channel(),
      "@", report.generation(), report.moved() ? " as " : " is already ",
      result.release->id().ShortHex(), " (",
      Plural(report.distributions(), "distribution"), ", ",
      FormatBytes(result.uploaded_bytes), " uploaded)",
      report.has_signer()
          ? ", signed by " + report.signer().substr(0, Digest::kShortHexSize)
          : ""));
}

void SayNotes(const Published& result) {
  if (!result.left_out.empty()) {
    Say(absl::StrCat("Left out ", Plural(result.left_out.size(), "path"), ": ",
                     Abridge(result.left_out)));
  }
  // "corp/billing" as an input is the top-level package "billing".
  for (const Distribution& kept : result.release->distributions()) {
    const std::string last = kept.name.substr(kept.name.rfind('.') + 1);
    if (result.previous && kept.kind == Distribution::Kind::kSource &&
        last != kept.name && result.previous->Named(last).empty() &&
        !result.release->Named(last).empty()) {
      Say(absl::StrCat("Note: '", last, "' is new, and does not replace '",
                       kept.name,
                       "'; for that, name the directory that holds the "
                       "namespace, with --only ",
                       kept.name));
    }
  }
  if (result.ended_canary) Say("This ends the channel's canary");
  for (const std::string& glob : result.idle_globs) {
    Say(absl::StrCat(Printable(glob), " matched nothing"));
  }
  if (!result.without_bytecode.empty()) {
    Say(absl::StrCat(
        "No bytecode for ", Abridge(result.without_bytecode),
        ", so hosts will compile; add a --python that can run them"));
  }
}

}  // namespace

absl::Status PublishCommand(const Context& context) {
  ASSIGN_OR_RETURN(const MoveOptions move,
                   context.MoveOptionsFor(context.settings.channel.str(),
                                          v1::Move::PUBLISH));
  WaitForLocalServer(context);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(
      const Published result,
      Publish(*server, OptionsFrom(context), move, ProgressBar().Callback()));
  ASSIGN_OR_RETURN(const auto changes,
                   ListChanges(result.previous.get(), *result.release,
                               result.outcome ? nullptr : result.trees.get()));
  report::Publish report;
  report.set_release(result.release->id().Hex());
  report.set_channel(move.channel.str());
  if (result.outcome) {
    report.set_generation(result.outcome->move.generation);
    report.set_moved(result.outcome->moved);
    if (move.key) report.set_signer(move.key->public_key().Hex());
  }
  report.set_uploaded_bytes(static_cast<double>(result.uploaded_bytes));
  report.set_distributions(result.release->distributions().size());
  report.set_left_out(result.left_out.size());
  for (const std::string& path : result.left_out)
    report.add_left_out_paths(Printable(path));
  report.mutable_changes()->Add(changes.begin(), changes.end());

  SayNotes(result);
  if (context.arguments.json) {
    PrintJson(report);
    return absl::OkStatus();
  }
  if (result.outcome) {
    SayChanges(changes);
    SayWhatWasPublished(report, result);
    PrintLine(report.release());
    return absl::OkStatus();
  }
  for (const report::Change& change : changes) PrintLine(FormatChange(change));
  Say(absl::StrCat("Dry run: ", move.channel.str(),
                   changes.empty() ? " would stay at " : " would move to ",
                   result.release->id().ShortHex()));
  return absl::OkStatus();
}

}  // namespace modcast
