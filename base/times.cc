#include "base/times.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "base/text.h"

namespace modcast {
namespace {

// What the last digit of a clock time counts: `unit`, or a fraction of it.
absl::Duration LastDigitOf(const std::string& time, absl::Duration unit) {
  std::string fraction;
  RE2::PartialMatch(time, R"(:\d+\.(\d{1,6}))", &fraction);
  for (size_t i = 0; i < fraction.size(); ++i) unit /= 10;
  return unit;
}

}  // namespace

absl::StatusOr<absl::Duration> ParseLengthOfTime(absl::string_view text) {
  static const LazyRE2 kTerm = {
      R"(\s*(\d+(?:\.\d+)?)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|)"
      R"(h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?))"};
  constexpr std::array<std::pair<char, int>, 6> kSeconds = {
      {{'s', 1},
       {'m', 60},
       {'h', 3600},
       {'d', 86'400},
       {'w', 7 * 86'400},
       {'y', 365 * 86'400}}};
  const std::string lowered = absl::AsciiStrToLower(Trim(text));
  re2::StringPiece rest = lowered;
  absl::Duration total;
  double count = 0;
  for (std::string unit; RE2::Consume(&rest, *kTerm, &count, &unit);) {
    for (const auto& [letter, seconds] : kSeconds) {
      if (letter != unit[0]) continue;
      total += unit == "ms" ? absl::Milliseconds(count)
                            : absl::Seconds(count * seconds);
    }
  }
  // "6M" is months to many, and taking it as minutes could prune a whole log.
  if (rest.empty() && total > absl::ZeroDuration() &&
      total < absl::InfiniteDuration() &&
      !RE2::PartialMatch(std::string(text), R"(\d\s*M\s*$)")) {
    return total;
  }
  return Invalid("'", Printable(text),
                 "' is not a length of time such as 30s, 2h or 7d");
}

absl::StatusOr<TimeSpan> ParseTimeSpan(absl::string_view text, absl::Time now,
                                       absl::TimeZone zone) {
  const auto whole_day = [&](absl::CivilDay day) {
    return TimeSpan{absl::FromCivil(day, zone), absl::FromCivil(day + 1, zone)};
  };
  std::string word = absl::AsciiStrToLower(Trim(text));
  if (word == "now") return TimeSpan{now, now};
  if (word == "today") return whole_day(absl::ToCivilDay(now, zone));
  if (word == "yesterday") return whole_day(absl::ToCivilDay(now, zone) - 1);
  const size_t age_size = absl::StripSuffix(word, " ago").size();
  if (const auto age = ParseLengthOfTime(Trim(text).substr(0, age_size));
      age.ok()) {
    return TimeSpan{now - *age, now - *age};
  }
  if (RE2::PartialMatch(word, R"(^\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b)")) {
    return Invalid("'", Printable(text),
                   "' could have the day or the month first; write YYYY-MM-DD");
  }
  RE2::Replace(&word, R"(^(\d{4})[./](\d\d?)[./])", R"(\1-\2-)");
  RE2::Replace(&word, R"((\d)t(\d))", R"(\1 \2)");
  RE2::Replace(&word, R"( ?utc$)", "z");
  const std::array<std::pair<const char*, absl::Duration>, 3> clocks = {
      {{"", absl::ZeroDuration()},
       {" %H:%M", absl::Minutes(1)},
       {" %H:%M:%E*S", absl::Seconds(1)}}};
  for (const char* date :
       {"%E4Y-%m-%d", "%d %b %E4Y", "%b %d %E4Y", "%b %d, %E4Y"}) {
    for (const auto& [clock, length] : clocks) {
      for (const char* offset : {"", " %Ez"}) {
        absl::Time time;
        if ((*offset && !*clock) ||
            !absl::ParseTime(absl::StrCat(date, clock, offset), word, zone,
                             &time, nullptr) ||
            time == absl::InfiniteFuture() || time == absl::InfinitePast()) {
          continue;
        }
        if (!*clock) return whole_day(absl::ToCivilDay(time, zone));
        return TimeSpan{time, time + LastDigitOf(word, length)};
      }
    }
  }
  return Invalid(
      "'", Printable(text),
      "' is not a time such as 2h, 2027-01-02 or 2027-01-02T14:30:00Z");
}

std::string FormatUtc(absl::Time time, bool precise) {
  return absl::FormatTime(
      precise ? "%Y-%m-%dT%H:%M:%E3SZ" : "%Y-%m-%dT%H:%M:%SZ", time,
      absl::UTCTimeZone());
}

std::string FormatAge(absl::Duration age) {
  const int64_t seconds = std::max<int64_t>(absl::ToInt64Seconds(age), 0);
  if (seconds < 120) return absl::StrCat(seconds, " s ago");
  if (seconds < 120 * 60) return absl::StrCat(seconds / 60, " min ago");
  if (seconds < 48 * 3600) return absl::StrCat(seconds / 3600, " h ago");
  return absl::StrCat(seconds / 86'400, " d ago");
}

}  // namespace modcast
