#ifndef MODCAST_REPORTS_FLEET_SUMMARY_H_
#define MODCAST_REPORTS_FLEET_SUMMARY_H_

#include <string>
#include <vector>

#include "modcast/v1/audit.pb.h"

namespace modcast {

// "running", "ended" or "incomplete"; "" for a record of no process.
std::string StateName(v1::ProcessState state);

// The processes that follow one ref and run one release.
struct FleetRow {
  std::string ref;
  std::string release;
  int hosts = 0;
  int running = 0;
  int behind = 0;      // Of those running.
  int troubled = 0;    // Of those running: their last swap did not happen.
  int incomplete = 0;  // On hosts that have gone silent.
};

// Sorted by ref, and then with the most processes first.
std::vector<FleetRow> SummarizeFleet(const std::vector<v1::Host>& hosts);

}  // namespace modcast

#endif  // MODCAST_REPORTS_FLEET_SUMMARY_H_
