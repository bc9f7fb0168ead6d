#include "base/times.h"
#include "client/cli/command.h"
#include "client/cli/fleet_reports.h"
#include "proto/conversions.h"
#include "reports/fleet_summary.h"

namespace modcast {
namespace {

struct FleetOptions {
  void Declare(Flags& flags) {
    flags.Word("--release REF", release, "Only this release");
    flags.Word("--on HOST", host, "Only this host");
    flags.RefuseHostAndChannel();
  }

  std::string release;
  std::string host;
};

report::Host ReportHost(const v1::Host& host) {
  report::Host out;
  out.set_host(host.name());
  out.set_identity(host.identity());
  out.set_last_seen(FormatUtc(FromProto(host.last_seen())));
  out.set_ref(host.ref());
  out.set_release(host.release());
  for (const v1::Host::Process& process : host.processes()) {
    *out.add_processes() = ReportProcess(host, process);
    if (process.behind() || process.state() != v1::RUNNING) out.set_stale(true);
  }
  return out;
}

void PrintSummary(const std::vector<FleetRow>& summary) {
  Rows rows = {{"FOLLOWS", "RELEASE", "HOSTS", "PROCESSES", "BEHIND",
                "FAILED SWAPS", "INCOMPLETE"}};
  for (const FleetRow& row : summary) {
    rows.push_back({row.ref == row.release ? ShortId(row.ref) : row.ref,
                    ShortId(row.release), absl::StrCat(row.hosts),
                    absl::StrCat(row.running), absl::StrCat(row.behind),
                    absl::StrCat(row.troubled), absl::StrCat(row.incomplete)});
  }
  PrintTable(rows);
}

absl::Status FleetCommand(const Context& context, const FleetOptions& options) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  // A publisher would be given the hosts without their processes.
  RETURN_IF_ERROR(server->GetExtent().status());
  ASSIGN_OR_RETURN(std::vector<v1::Host> hosts, server->ListHosts());
  std::erase_if(hosts, [&](const v1::Host& host) {
    return !options.host.empty() && host.name() != options.host;
  });
  if (!options.release.empty()) {
    ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(options.release));
    ASSIGN_OR_RETURN(const Resolved resolved, Resolve(*server, ref));
    std::vector releases = {resolved.release->id().Hex()};
    if (resolved.move && resolved.move->state.canary)
      releases.push_back(resolved.move->state.canary->release.Hex());
    KeepOnly(releases, hosts);
  }
  if (context.json) {
    for (const v1::Host& host : hosts) PrintJson(ReportHost(host));
    return absl::OkStatus();
  }
  if (const std::vector<FleetRow> summary = SummarizeFleet(hosts);
      summary.empty()) {
    Say("No process is running");
  } else {
    PrintSummary(summary);
    PrintLine("");
  }
  PrintProcesses(hosts, /*idle_hosts=*/true);
  return absl::OkStatus();
}

const Command kFleet("fleet", Task::kAudit,
                     "Show the hosts and their running processes, by release",
                     "modcast fleet --release prod@41", FleetCommand);

}  // namespace
}  // namespace modcast
