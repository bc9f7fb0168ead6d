#include "reports/fleet_summary.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"

namespace modcast {

std::string StateName(v1::ProcessState state) {
  if (state == v1::PROCESS_STATE_UNSPECIFIED) return "";
  return absl::AsciiStrToLower(v1::ProcessState_Name(state));
}

std::vector<FleetRow> SummarizeFleet(const std::vector<v1::Host>& hosts) {
  std::map<std::pair<std::string, std::string>, FleetRow> by_key;
  std::set<std::pair<const FleetRow*, std::string>> counted_hosts;
  for (const v1::Host& host : hosts) {
    for (const v1::Host::Process& process : host.processes()) {
      FleetRow& row = by_key[{process.ref(), process.release()}];
      row.ref = process.ref();
      row.release = process.release();
      row.hosts += counted_hosts.emplace(&row, host.name()).second;
      const bool running = process.state() == v1::RUNNING;
      row.running += running;
      row.incomplete += !running;
      row.behind += running && process.behind();
      row.troubled += running && !process.trouble().empty();
    }
  }
  std::vector<FleetRow> rows;
  rows.reserve(by_key.size());
  for (auto& [key, row] : by_key) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, {}, [](const FleetRow& row) {
    return std::pair(row.ref, -row.running);
  });
  return rows;
}

}  // namespace modcast
