#include "reports/audit.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "proto/conversions.h"

namespace modcast {

absl::StatusOr<v1::SearchRequest::Filter> ParseAuditQuery(AuditQuery query,
                                                          absl::TimeZone zone) {
  v1::SearchRequest::Filter filter;
  filter.set_module(query["module"]);
  filter.set_distribution(query["distribution"]);
  filter.set_digest(query["digest"]);
  filter.set_release(query["release"]);
  filter.set_kind(query["kind"]);
  filter.set_host(query["host"]);
  filter.set_user(query["user"]);
  filter.set_identity(query["identity"]);
  const absl::string_view since = Trim(query["since"]);
  const absl::string_view until = Trim(query["until"]);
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
  if (range.begin < range.end) return filter;
  return Invalid("nothing is both since ", since, " and until ", until);
}

AuditRow::AuditRow(const v1::Record& record, const ModuleSet* set,
                   const std::string& module_glob)
    : source(SourceOf(record.kind(), record.identity())),
      host(record.host().empty() ? record.peer() : record.host()),
      detail(record.detail()) {
  if (source == "server") {
    detail = absl::StrCat(record.ref(), " ", detail);
    absl::StripAsciiWhitespace(&detail);
  } else if (set != nullptr) {
    const std::string glob(Trim(module_glob));
    modules = Abridge(glob.empty() ? set->TopLevel() : set->Matching(glob));
  }
}

}  // namespace modcast
