#ifndef MODCAST_PROTO_AUDIT_CONVERSIONS_H_
#define MODCAST_PROTO_AUDIT_CONVERSIONS_H_

#include <string>
#include <vector>

#include "modcast/v1/audit.pb.h"
#include "release/audit_record.h"

namespace modcast {

v1::Record ToProto(const AuditRecord& record);
absl::StatusOr<AuditRecord> FromProto(const v1::Record& message);

v1::ModuleSet ToProto(const ModuleSet& set);
absl::StatusOr<ModuleSet> FromProto(const v1::ModuleSet& message);

// "running", "ended" or "incomplete"; "" for a record of no process.
std::string StateName(v1::ProcessState state);

// Sets the filter's times from what people type (see ParseTimeSpan). An empty
// text leaves its end open; `until` takes in the whole day or minute it names.
absl::Status SetTimeRange(absl::string_view since, absl::string_view until,
                          absl::TimeZone zone,
                          v1::SearchRequest::Filter& filter);

// The processes that follow one ref and run one release.
struct FleetGroup {
  std::string ref;
  std::string release;
  int hosts = 0;
  int running = 0;
  int behind = 0;      // Of those running.
  int troubled = 0;    // Of those running: their last swap did not happen.
  int incomplete = 0;  // On hosts that have gone silent.
};

// Sorted by ref, and then with the most processes first.
std::vector<FleetGroup> GroupByRelease(const std::vector<v1::Host>& hosts);

}  // namespace modcast

#endif  // MODCAST_PROTO_AUDIT_CONVERSIONS_H_
