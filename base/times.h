#ifndef MODCAST_BASE_TIMES_H_
#define MODCAST_BASE_TIMES_H_

#include <string>

#include "absl/time/time.h"
#include "base/status.h"

namespace modcast {

// A positive length of time: "90s", "10m", "1h30m", "3d", "2 weeks".
absl::StatusOr<absl::Duration> ParseLengthOfTime(absl::string_view text);

// The time that some text stands for. A day is a span, and so is a minute.
struct TimeSpan {
  absl::Time begin;
  absl::Time end;  // Just after it.
};

// Reads "2h" or "3 days ago", "now", "today", "yesterday", "2027-01-02",
// "2027/1/2 14:30", "2 Jan 2027" and RFC 3339. Without an offset, `zone`
// applies. Refuses "01/02/2027", which people read in two ways.
absl::StatusOr<TimeSpan> ParseTimeSpan(absl::string_view text, absl::Time now,
                                       absl::TimeZone zone);

// "2027-01-02T14:30:00Z", with milliseconds if `precise`.
std::string FormatUtc(absl::Time time, bool precise = false);

// "12 s ago", "5 min ago", "3 h ago", "2 d ago".
std::string FormatAge(absl::Duration age);

}  // namespace modcast

#endif  // MODCAST_BASE_TIMES_H_
