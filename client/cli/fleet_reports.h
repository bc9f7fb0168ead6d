#ifndef MODCAST_CLIENT_CLI_FLEET_REPORTS_H_
#define MODCAST_CLIENT_CLI_FLEET_REPORTS_H_

#include <string>
#include <vector>

#include "client/cli/reports.pb.h"
#include "modcast/v1/audit.pb.h"

namespace modcast {

report::Process ReportProcess(const v1::Host& host,
                              const v1::Host::Process& process);

// A row for each process, and with `idle_hosts` for each host that has none.
void PrintProcesses(const std::vector<v1::Host>& hosts, bool idle_hosts);

// Leaves the hosts and processes that are on one of `releases`.
void KeepOnly(const std::vector<std::string>& releases,
              std::vector<v1::Host>& hosts);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_FLEET_REPORTS_H_
