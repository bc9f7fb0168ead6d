#include "reports/audit_query.h"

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

}  // namespace modcast
