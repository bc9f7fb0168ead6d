#include "absl/time/clock.h"
#include "client/cli/command.h"
#include "client/cli/fleet_reports.h"

namespace modcast {
namespace {

struct YankOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref);
    flags.Word("--distribution NAME==VERSION", distribution,
               "Every release that holds this");
    flags.Word("--digest SHA256", digest, "Every release that holds this file");
    flags.Word("-m,--message TEXT", message, "Why; refused hosts show it");
    flags.Switch("--force", force,
                 "Even if a channel points at such a release");
    flags.Switch("--undo", undo, "Lift the yank")->excludes("--force");
    flags.app().parse_complete_callback([this] {
      if (!ref.empty() + !distribution.empty() + !digest.empty() == 1) return;
      throw CLI::RequiredError(
          "Exactly one of REF, --distribution and --digest");
    });
  }

  std::string ref;
  std::string distribution;
  std::string digest;
  std::string message;
  bool force = false;
  bool undo = false;
};

absl::Status YankCommand(const Context& context, const YankOptions& options) {
  v1::YankRequest request;
  if (!options.ref.empty()) request.set_ref(options.ref);
  if (!options.digest.empty()) request.set_digest(options.digest);
  if (!options.distribution.empty()) {
    request.set_distribution(options.distribution);
  }
  request.set_message(options.message);
  request.set_force(options.force);
  request.set_undo(options.undo);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::YankResponse response, server->Yank(request));
  std::vector<v1::Host> hosts;
  if (!options.undo) {
    // A process that started just before the yank takes this long to be known.
    if (!context.json)
      Say("Yanked; waiting 2 s for hosts to tell what they run");
    absl::SleepFor(absl::Seconds(2));
    ASSIGN_OR_RETURN(hosts, Annotate(server->ListHosts(),
                                     "yanked, but the fleet is unknown"));
    KeepOnly({response.releases().begin(), response.releases().end()}, hosts);
  }
  report::Yank report;
  *report.mutable_releases() = response.releases();
  for (const v1::Host& host : hosts) {
    for (const auto& process : host.processes())
      *report.add_processes() = ReportProcess(host, process);
  }
  if (context.json) {
    PrintJson(report);
    return absl::OkStatus();
  }
  std::vector<std::string> ids;
  for (const std::string& id : response.releases()) ids.push_back(ShortId(id));
  const std::string releases =
      absl::StrCat(Plural(ids.size(), "release"),
                   ids.empty() ? "" : " (" + Abridge(ids) + ")");
  Say(options.undo
          ? absl::StrCat("Lifted the yank; ", releases, " may run again")
          : absl::StrCat(
                "Yanked ", releases, "; processes still on ",
                ids.size() == 1 ? "it: " : "them: ", report.processes_size()));
  PrintProcesses(hosts, /*idle_hosts=*/false);
  return absl::OkStatus();
}

const Command kYank(
    "yank", Task::kShip,
    "Forbid a release, or all that hold a version or a file",
    "modcast yank --distribution mylib==1.4 -m 'Corrupts invoices'",
    YankCommand);

}  // namespace
}  // namespace modcast
