#include <algorithm>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/audit_conversions.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string Short(const std::string& id) {
  return id.substr(0, Digest::kShortHexSize);
}

std::string Ago(const google::protobuf::Timestamp& time) {
  return FormatAge(absl::Now() - FromProto(time));
}

report::Process Report(const v1::Host& host, const v1::Host::Process& process) {
  report::Process out;
  out.set_host(host.name());
  out.set_pid(process.pid());
  out.set_user(process.user());
  out.set_program(process.program());
  out.set_ref(process.ref());
  out.set_release(process.release());
  out.set_started(FormatUtc(FromProto(process.started())));
  out.set_state(StateName(process.state()));
  out.set_behind(process.behind());
  if (!process.trouble().empty()) {
    out.set_trouble(process.trouble());
    out.set_trouble_detail(process.trouble_detail());
  }
  return out;
}

report::Host Report(const v1::Host& host) {
  report::Host out;
  out.set_host(host.name());
  out.set_identity(host.identity());
  out.set_last_seen(FormatUtc(FromProto(host.last_seen())));
  out.set_ref(host.ref());
  out.set_release(host.release());
  for (const v1::Host::Process& process : host.processes()) {
    *out.add_processes() = Report(host, process);
    if (process.behind() || process.state() != v1::RUNNING) out.set_stale(true);
  }
  return out;
}

std::string StateText(const v1::Host& host, const v1::Host::Process& process) {
  if (process.state() != v1::RUNNING)
    return "incomplete: last seen " + Ago(host.last_seen());
  if (!process.trouble().empty()) {
    return absl::StrCat(process.trouble(), ": ", process.trouble_detail());
  }
  return process.behind() ? "running, behind its channel" : "running";
}

// A row for each process, and with `idle_hosts` for each host that has none.
void PrintProcesses(const std::vector<v1::Host>& hosts, bool idle_hosts) {
  Rows rows = {{"HOST", "PID", "USER", "PROGRAM", "FOLLOWS", "RELEASE",
                "STARTED", "STATE"}};
  for (const v1::Host& host : hosts) {
    for (const v1::Host::Process& process : host.processes()) {
      rows.push_back({host.name(), absl::StrCat(process.pid()), process.user(),
                      process.program().empty() ? "-" : process.program(),
                      process.ref() == process.release() ? Short(process.ref())
                                                         : process.ref(),
                      Short(process.release()), Ago(process.started()),
                      StateText(host, process)});
    }
    if (idle_hosts && host.processes().empty()) {
      rows.push_back({host.name(), "-", "-", "-", "-", Short(host.release()),
                      "-",
                      "nothing running: last seen " + Ago(host.last_seen())});
    }
  }
  if (rows.size() > 1) PrintTable(rows);
}

void PrintGroups(const std::vector<FleetGroup>& groups) {
  Rows rows = {{"FOLLOWS", "RELEASE", "HOSTS", "PROCESSES", "BEHIND",
                "FAILED SWAPS", "INCOMPLETE"}};
  for (const FleetGroup& group : groups) {
    rows.push_back({group.ref == group.release ? Short(group.ref) : group.ref,
                    Short(group.release), absl::StrCat(group.hosts),
                    absl::StrCat(group.running), absl::StrCat(group.behind),
                    absl::StrCat(group.troubled),
                    absl::StrCat(group.incomplete)});
  }
  PrintTable(rows);
}

// Leaves the hosts and processes that are on one of `releases`.
template <typename Releases>
void KeepOnly(const Releases& releases, std::vector<v1::Host>& hosts) {
  const auto is_other = [&](const auto& item) {
    return std::ranges::count(releases, item.release()) == 0;
  };
  for (v1::Host& host : hosts) {
    auto& processes = *host.mutable_processes();
    processes.erase(
        std::remove_if(processes.begin(), processes.end(), is_other),
        processes.end());
  }
  std::erase_if(hosts,
                [](const v1::Host& host) { return host.processes().empty(); });
}

}  // namespace

absl::Status FleetCommand(const Context& context) {
  const Arguments::Filter& filter = context.arguments.filter;
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  // A publisher would be given the hosts without their processes.
  RETURN_IF_ERROR(server->GetExtent().status());
  ASSIGN_OR_RETURN(std::vector<v1::Host> hosts, server->ListHosts());
  std::erase_if(hosts, [&](const v1::Host& host) {
    return !filter.host.empty() && host.name() != filter.host;
  });
  if (!filter.release.empty()) {
    ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(filter.release));
    ASSIGN_OR_RETURN(const Resolved resolved, Resolve(*server, ref));
    std::vector releases = {resolved.release->id().Hex()};
    if (resolved.move && resolved.move->state.canary)
      releases.push_back(resolved.move->state.canary->release.Hex());
    KeepOnly(releases, hosts);
  }
  if (context.arguments.json) {
    for (const v1::Host& host : hosts) PrintJson(Report(host));
    return absl::OkStatus();
  }
  if (const std::vector<FleetGroup> groups = GroupByRelease(hosts);
      groups.empty()) {
    Say("No process is running");
  } else {
    PrintGroups(groups);
    PrintLine("");
  }
  PrintProcesses(hosts, /*idle_hosts=*/true);
  return absl::OkStatus();
}

absl::Status YankCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  v1::YankRequest request;
  if (!arguments.ref.empty()) request.set_ref(arguments.ref);
  if (!arguments.filter.digest.empty())
    request.set_digest(arguments.filter.digest);
  if (!arguments.filter.distribution.empty()) {
    request.set_distribution(arguments.filter.distribution);
  }
  request.set_message(arguments.message);
  request.set_force(arguments.force);
  request.set_undo(arguments.undo);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::YankResponse response, server->Yank(request));
  std::vector<v1::Host> hosts;
  if (!arguments.undo) {
    // A process that started just before the yank takes this long to be known.
    if (!arguments.json)
      Say("Yanked; waiting 2 s for hosts to tell what they run");
    absl::SleepFor(absl::Seconds(2));
    ASSIGN_OR_RETURN(hosts, Annotate(server->ListHosts(),
                                     "yanked, but the fleet is unknown"));
    KeepOnly(response.releases(), hosts);
  }
  report::Yank report;
  *report.mutable_releases() = response.releases();
  for (const v1::Host& host : hosts) {
    for (const auto& process : host.processes())
      *report.add_processes() = Report(host, process);
  }
  if (arguments.json) {
    PrintJson(report);
    return absl::OkStatus();
  }
  std::vector<std::string> ids;
  for (const std::string& id : response.releases()) ids.push_back(Short(id));
  const std::string releases =
      absl::StrCat(Plural(ids.size(), "release"),
                   ids.empty() ? "" : " (" + Abridge(ids) + ")");
  Say(arguments.undo
          ? absl::StrCat("Lifted the yank; ", releases, " may run again")
          : absl::StrCat(
                "Yanked ", releases, "; processes still on ",
                ids.size() == 1 ? "it: " : "them: ", report.processes_size()));
  PrintProcesses(hosts, /*idle_hosts=*/false);
  return absl::OkStatus();
}

}  // namespace modcast
