#include "client/publish/publish.h"

#include "absl/time/clock.h"
#include "client/cli/changes.h"
#include "client/cli/command.h"
#include "client/cli/moving.h"

namespace modcast {
namespace {

struct PublishCommandOptions {
  void Declare(Flags& flags) {
    flags.app()
        .add_option(
            "INPUT", what.inputs,
            "A wheel, .py file, package, project, virtual environment,\n"
            "requirements.txt, pylock.toml, or a directory of modules")
        ->type_name("");
    move.Declare(flags);
    flags.Switch("--update", what.compose.update,
                 "Keep the distributions that are not named");
    move.DeclareTakeOver(flags)->excludes("--update");
    flags
        .Switch("--prune", what.compose.prune,
                "Drop the distributions that are not named")
        ->excludes("--update");
    flags.Repeated("--only DIST", what.only,
                   "Take just this distribution from the inputs");
    flags.Repeated("--remove DIST", what.compose.removed,
                   "Drop this distribution");
    flags.Switch("--dry-run", what.dry_run,
                 "Show the difference, and change nothing");
    flags.Repeated("--python EXE", what.pythons,
                   "Compile for this Python (default: python3)");
    flags
        .Repeated("--optimize 1|2", what.optimizations,
                  "Compile for -O or -OO too")
        ->check(CLI::Range(0, 2).description(""));
    flags.Repeated("--include GLOB", what.scan.include,
                   "Take these, though dot-files or the like");
    flags.Repeated("--exclude GLOB", what.scan.exclude,
                   "Leave these out of directories");
    flags.Repeated("--prefer NAME", what.preferred,
                   "This input or distribution wins where two have one path");
    flags.Switch("--allow-syntax-errors", what.allow_syntax_errors,
                 "Publish sources that do not compile");
    flags.app().parse_complete_callback([this] {
      if (what.inputs.empty() &&
          !(what.compose.update && !what.compose.removed.empty())) {
        throw CLI::RequiredError("INPUT (or --update with --remove)");
      }
    });
  }

  PublishOptions what;
  MoveFlags move;
};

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

void SayWhatWasPublished(const report::Publish& report,
                         const Published& result) {
  Say(absl::StrCat(
      report.moved() ? "Published " : "Nothing changed: ", report.channel(),
      "@", report.generation(), report.moved() ? " as " : " is already ",
      result.release->id().ShortHex(), " (",
      Plural(report.distributions(), "distribution"), ", ",
      FormatBytes(result.uploaded_bytes), " uploaded)",
      report.has_signer() ? ", signed by " + ShortId(report.signer()) : ""));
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

absl::Status PublishCommand(const Context& context,
                            const PublishCommandOptions& flags) {
  PublishOptions what = flags.what;
  if (what.pythons.empty()) what.pythons = {context.settings.python};
  ASSIGN_OR_RETURN(MoveOptions move,
                   flags.move.For(context, context.settings.channel.str(),
                                  v1::Move::PUBLISH));
  move.allow_unsigned |= what.dry_run;
  WaitForLocalServer(context);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Published result,
                   Publish(*server, what, move, ProgressBar().Callback()));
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
  if (context.json) {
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

const Command kPublish(
    "publish", Task::kShip,
    "Make a release of the inputs, and move a channel to it",
    "modcast publish ./mylib requirements.txt --channel staging -m 'Fix tax'",
    PublishCommand);

}  // namespace
}  // namespace modcast
