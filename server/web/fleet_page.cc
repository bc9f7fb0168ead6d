#include "proto/conversions.h"
#include "reports/fleet_summary.h"
#include "server/audit/hosts.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

// Rows beyond this are counted, and reached through a filter.
constexpr int kRowsShown = 500;

Html Count(int count, absl::string_view tone) {
  return count == 0 ? Html::Format(R"(<span class="muted">0</span>)")
                    : Badge(absl::StrCat(count), tone);
}

Html ProcessState(const v1::Host::Process& process) {
  if (process.state() != v1::RUNNING) return Badge("incomplete", "warn");
  if (!process.trouble().empty()) {
    return Html::Format("{} {}", Badge(process.trouble(), "bad"),
                        Name(process.trouble_detail()));
  }
  return process.behind() ? Badge("behind", "warn") : Badge("running", "good");
}

Html HostLink(const std::string& name) {
  return Link(Url("/fleet", {{"host", name}}), name);
}

Html Remainder(int rows) {
  if (rows <= kRowsShown) return {};
  return Html::Format(
      R"(<p class="more">And {} more: pick a host or a release.</p>)",
      rows - kRowsShown);
}

}  // namespace

Html FleetByRelease(const std::vector<v1::Host>& hosts) {
  Table table({"Follows", "Release", "#Hosts", "#Processes", "#Behind",
               "#Failed swaps", "#Incomplete"});
  for (const FleetRow& row : SummarizeFleet(hosts)) {
    table.AddRow(Name(row.ref), ReleaseLink(row.release), row.hosts,
                 Link(Url("/fleet", {{"release", row.release}}),
                      absl::StrCat(row.running)),
                 Count(row.behind, "warn"), Count(row.troubled, "bad"),
                 Count(row.incomplete, "warn"));
  }
  return table.Render("No process is running.");
}

absl::StatusOr<Page> FleetPage(const Visit& visit) {
  ASSIGN_OR_RETURN(
      const auto hosts,
      DescribeHosts(visit.services.store, visit.services.host_timeout));
  const std::string only_host = visit.request.Parameter("host");
  const std::string only_release = visit.request.Parameter("release");
  Table processes({"Host", "#PID", "User", "Program", "Follows", "Release",
                   "Started", "State"});
  Table seen({"Host", "Token", "Last ran", "Last seen", "#Processes", ""});
  int process_rows = 0;
  int host_rows = 0;
  for (const v1::Host& host : hosts) {
    if (!only_host.empty() && host.name() != only_host) continue;
    bool shown = host.release().starts_with(only_release);
    for (const v1::Host::Process& process : host.processes()) {
      if (!process.release().starts_with(only_release)) continue;
      shown = true;
      if (++process_rows > kRowsShown) continue;
      processes.AddRow(HostLink(host.name()), process.pid(),
                       Name(process.user()), Name(process.program()),
                       Name(process.ref()), ReleaseLink(process.release()),
                       Ago(FromProto(process.started())),
                       ProcessState(process));
    }
    if (!shown || ++host_rows > kRowsShown) continue;
    seen.AddRow(HostLink(host.name()), Name(host.identity()),
                ReleaseLink(host.release()), Ago(FromProto(host.last_seen())),
                host.processes_size(),
                Link(Url("/audit", {{"host", host.name()}}), "audit"));
  }
  const Html filter = Html::Format(
      R"(<form action="/fleet"><label>Host <input name="host" value="{}"></label>)"
      R"(<label>Release id <input name="release" value="{}"></label><button>Filter</button></form>)",
      only_host, only_release);
  return Page{
      "Fleet",
      Html::Format("{}{}{}", Section("By release", FleetByRelease(hosts)),
                   Section("Processes", Html::Format("{}{}{}", filter,
                                                     processes.Render("None."),
                                                     Remainder(process_rows))),
                   Section("Hosts heard from in the last day",
                           Html::Format("{}{}", seen.Render("None."),
                                        Remainder(host_rows))))};
}

}  // namespace modcast
