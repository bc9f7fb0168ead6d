#include <algorithm>
#include <array>
#include <map>

#include "absl/time/clock.h"
#include "server/web/pages.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

struct Range {
  const char* name;
  int bars;
  int minutes_per_bar;
  int bars_per_label;
  const char* label_format;
};

constexpr auto kRanges = std::to_array<Range>({{"1h", 60, 1, 10, "%H:%M"},
                                               {"24h", 48, 30, 8, "%H:%M"},
                                               {"7d", 56, 180, 8, "%b %d"},
                                               {"30d", 60, 720, 10, "%b %d"}});

// The plot's place in the drawing.
constexpr double kLeft = 56;
constexpr double kWidth = 1050;
constexpr double kTop = 10;
constexpr double kHeight = 160;
constexpr size_t kColours = 5;  // And one more for all other releases.

std::string HexOf(const ImportCount& count) {
  return count.release ? count.release->Hex() : "";
}

// The releases that get a colour: those with the most imports.
std::vector<std::string> LeadingReleases(
    const std::vector<ImportCount>& counts) {
  std::map<std::string, int64_t> totals;
  for (const ImportCount& count : counts) totals[HexOf(count)] += count.modules;
  std::vector<std::string> releases;
  releases.reserve(totals.size());
  for (const auto& [release, total] : totals) releases.push_back(release);
  std::ranges::stable_sort(releases, {},
                           [&](const std::string& id) { return -totals[id]; });
  releases.resize(std::min(releases.size(), kColours + 1));
  return releases;
}

// A number a little above `value` whose quarters are round.
int64_t AxisTop(int64_t value) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t factor : {4, 8, 12, 16, 20, 24, 32}) {
      if (factor * power >= value) return factor * power;
    }
  }
}

std::string Abbreviate(int64_t value) {
  if (value >= 1'000'000)
    return absl::StrCat(static_cast<double>(value) / 1e6, "M");
  if (value >= 1000) return absl::StrCat(static_cast<double>(value) / 1e3, "k");
  return absl::StrCat(value);
}

Html Axes(const Range& range, absl::Time begin, int64_t top) {
  Html axes;
  for (int quarter = 0; quarter <= 4; ++quarter) {
    const double y = kTop + kHeight * (4 - quarter) / 4;
    axes.Append(R"(<line x1="{}" x2="{}" y1="{}" y2="{}"/>)"
                R"(<text x="{}" y="{}" text-anchor="end">{}</text>)",
                kLeft, kLeft + kWidth, y, y, kLeft - 8, y + 4,
                Abbreviate(top * quarter / 4));
  }
  for (int bar = 0; bar < range.bars; ++bar) {
    const absl::Time time = begin + absl::Minutes(bar * range.minutes_per_bar);
    if (absl::ToUnixSeconds(time) / 60 %
            (range.bars_per_label * range.minutes_per_bar) !=
        0) {
      continue;
    }
    axes.Append(
        R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)",
        kLeft + kWidth * bar / range.bars, kTop + kHeight + 20,
        absl::FormatTime(range.label_format, time, absl::UTCTimeZone()));
  }
  return axes;
}

Html Drawing(const Range& range, absl::Time begin,
             const std::vector<ImportCount>& counts) {
  const std::vector<std::string> releases = LeadingReleases(counts);
  std::map<absl::Time, int64_t> heights;
  int64_t tallest = 1;
  for (const ImportCount& count : counts) {
    tallest = std::max(tallest, heights[count.time] += count.modules);
  }
  const int64_t top = AxisTop(tallest);
  const double scale = kHeight / static_cast<double>(top);
  const double slot = kWidth / range.bars;
  Html bars;
  for (const ImportCount& count : counts) {
    const size_t colour = std::min<size_t>(
        std::ranges::find(releases, HexOf(count)) - releases.begin(), kColours);
    const double bar = absl::FDivDuration(count.time - begin,
                                          absl::Minutes(range.minutes_per_bar));
    int64_t& height = heights[count.time];
    bars.Append(
        R"(<rect class="series{}" x="{}" y="{}" width="{}" height="{}">)"
        "<title>{} UTC: {} from {}</title></rect>",
        colour, kLeft + slot * bar + 1,
        kTop + kHeight - scale * static_cast<double>(height), slot - 2,
        scale * static_cast<double>(count.modules),
        absl::FormatTime("%b %d %H:%M", count.time, absl::UTCTimeZone()),
        count.modules, HexOf(count).substr(0, Digest::kShortHexSize));
    height -= count.modules;
  }
  Html legend;
  for (size_t i = 0; i < releases.size(); ++i) {
    legend.Append(
        R"(<li><span class="swatch series{}"></span>{}</li>)", i,
        i < kColours ? ReleaseLink(releases[i]) : Html::From("others"));
  }
  return Html::Format(
      R"(<svg class="chart" viewBox="0 0 1130 200" role="img" )"
      R"(aria-label="Modules imported over time, by release">{}{}</svg>)"
      R"(<ul class="legend">{}<li class="muted">Times are UTC</li></ul>)",
      Axes(range, begin, top), bars, legend);
}

}  // namespace

absl::StatusOr<Html> ImportChart(Store& store, const std::string& name) {
  const auto* range = std::ranges::find(kRanges, name, &Range::name);
  if (range == kRanges.end())
    return Invalid("the ranges are 1h, 24h, 7d and 30d");
  const absl::Duration step = absl::Minutes(range->minutes_per_bar);
  const absl::Time begin = absl::UnixEpoch() +
                           absl::Floor(absl::Now() - absl::UnixEpoch(), step) -
                           (range->bars - 1) * step;
  ASSIGN_OR_RETURN(const auto counts, store.fleet().ImportCounts(begin, step));
  Html tabs;
  for (const Range& other : kRanges) {
    tabs.Append(R"(<a href="{}" aria-current="{}">{}</a>)",
                Url("/", {{"range", other.name}}),
                &other == range ? "true" : "false", other.name);
  }
  return Html::Format(R"(<nav class="tabs" aria-label="Range">{}</nav>{})",
                      tabs, Drawing(*range, begin, counts));
}

}  // namespace modcast
