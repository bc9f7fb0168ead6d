#include "proto/audit_conversions.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/times.h"
#include "proto/conversions.h"

namespace modcast {

v1::Record ToProto(const AuditRecord& record) {
  v1::Record message;
  message.set_sequence(record.sequence);
  *message.mutable_received() = ToProto(record.received);
  message.set_identity(record.identity);
  message.set_peer(record.peer);
  *message.mutable_time() = ToProto(record.time);
  message.set_kind(record.kind);
  message.set_host(record.host);
  message.set_user(record.user);
  message.set_pid(record.pid);
  message.set_program(record.program);
  message.set_process(record.process);
  message.set_last(record.last);
  message.set_ref(record.ref);
  if (record.release) message.set_release(record.release->Hex());
  if (record.modules) message.set_modules(std::string(record.modules->bytes()));
  message.set_detail(record.detail);
  return message;
}

absl::StatusOr<AuditRecord> FromProto(const v1::Record& message) {
  AuditRecord record{.sequence = message.sequence(),
                     .received = FromProto(message.received()),
                     .time = FromProto(message.time()),
                     .kind = message.kind(),
                     .identity = message.identity(),
                     .peer = message.peer(),
                     .host = message.host(),
                     .user = message.user(),
                     .pid = message.pid(),
                     .program = message.program(),
                     .process = message.process(),
                     .last = message.last(),
                     .ref = message.ref(),
                     .detail = message.detail()};
  if (!message.release().empty()) {
    ASSIGN_OR_RETURN(record.release, Digest::FromHex(message.release()));
  }
  if (!message.modules().empty()) {
    ASSIGN_OR_RETURN(record.modules, Digest::FromBytes(message.modules()));
  }
  return record;
}

v1::ModuleSet ToProto(const ModuleSet& set) {
  v1::ModuleSet message;
  message.set_digest(std::string(set.digest().bytes()));
  message.set_compressed(set.Pack());
  return message;
}

absl::StatusOr<ModuleSet> FromProto(const v1::ModuleSet& message) {
  ASSIGN_OR_RETURN(const Digest digest, Digest::FromBytes(message.digest()));
  return ModuleSet::Unpack(digest, message.compressed());
}

std::string StateName(v1::ProcessState state) {
  if (state == v1::PROCESS_STATE_UNSPECIFIED) return "";
  return absl::AsciiStrToLower(v1::ProcessState_Name(state));
}

absl::Status SetTimeRange(absl::string_view since, absl::string_view until,
                          absl::TimeZone zone,
                          v1::SearchRequest::Filter& filter) {
  const absl::Time now = absl::Now();
  TimeSpan range{absl::InfinitePast(), absl::InfiniteFuture()};
  if (!since.empty()) {
    ASSIGN_OR_RETURN(const TimeSpan span, ParseTimeSpan(since, now, zone));
    *filter.mutable_since() = ToProto(range.begin = span.begin);
  }
  if (!until.empty()) {
    ASSIGN_OR_RETURN(const TimeSpan span, ParseTimeSpan(until, now, zone));
    *filter.mutable_until() = ToProto(range.end = span.end);
  }
  if (range.begin < range.end) return absl::OkStatus();
  return Invalid("nothing is both since ", since, " and until ", until);
}

std::vector<FleetGroup> GroupByRelease(const std::vector<v1::Host>& hosts) {
  std::map<std::pair<std::string, std::string>, FleetGroup> by_key;
  std::set<std::pair<const FleetGroup*, std::string>> counted_hosts;
  for (const v1::Host& host : hosts) {
    for (const v1::Host::Process& process : host.processes()) {
      FleetGroup& group = by_key[{process.ref(), process.release()}];
      group.ref = process.ref();
      group.release = process.release();
      group.hosts += counted_hosts.emplace(&group, host.name()).second;
      const bool running = process.state() == v1::RUNNING;
      group.running += running;
      group.incomplete += !running;
      group.behind += running && process.behind();
      group.troubled += running && !process.trouble().empty();
    }
  }
  std::vector<FleetGroup> groups;
  groups.reserve(by_key.size());
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, [](const FleetGroup& group) {
    return std::pair(group.ref, -group.running);
  });
  return groups;
}

}  // namespace modcast
