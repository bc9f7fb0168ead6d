#include "client/cli/fleet_reports.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/times.h"
#include "client/cli/output.h"
#include "proto/conversions.h"
#include "release/digest.h"
#include "reports/fleet_summary.h"

namespace modcast {
namespace {

std::string Ago(const google::protobuf::Timestamp& time) {
  return FormatAge(absl::Now() - FromProto(time));
}

std::string StateText(const v1::Host& host, const v1::Host::Process& process) {
  if (process.state() != v1::RUNNING)
    return "incomplete: last seen " + Ago(host.last_seen());
  if (!process.trouble().empty()) {
    return absl::StrCat(process.trouble(), ": ", process.trouble_detail());
  }
  return process.behind() ? "running, behind its channel" : "running";
}

}  // namespace

report::Process ReportProcess(const v1::Host& host,
                              const v1::Host::Process& process) {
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

void PrintProcesses(const std::vector<v1::Host>& hosts, bool idle_hosts) {
  Rows rows = {{"HOST", "PID", "USER", "PROGRAM", "FOLLOWS", "RELEASE",
                "STARTED", "STATE"}};
  for (const v1::Host& host : hosts) {
    for (const v1::Host::Process& process : host.processes()) {
      rows.push_back({host.name(), absl::StrCat(process.pid()), process.user(),
                      process.program().empty() ? "-" : process.program(),
                      process.ref() == process.release()
                          ? ShortId(process.ref())
                          : process.ref(),
                      ShortId(process.release()), Ago(process.started()),
                      StateText(host, process)});
    }
    if (idle_hosts && host.processes().empty()) {
      rows.push_back({host.name(), "-", "-", "-", "-", ShortId(host.release()),
                      "-",
                      "nothing running: last seen " + Ago(host.last_seen())});
    }
  }
  if (rows.size() > 1) PrintTable(rows);
}

void KeepOnly(const std::vector<std::string>& releases,
              std::vector<v1::Host>& hosts) {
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

}  // namespace modcast
