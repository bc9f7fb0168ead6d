#include "base/line_diff.h"

#include <dtl/dtl.hpp>
#include <sstream>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace modcast {
namespace {

std::vector<std::string> Lines(absl::string_view text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  if (lines.back().empty()) {
    lines.pop_back();
  } else {
    lines.back() += "\n\\ No newline at end of file";
  }
  return lines;
}

}  // namespace

std::string UnifiedDiff(absl::string_view before, absl::string_view after) {
  if (before.size() > kMaxDiffSize || after.size() > kMaxDiffSize) {
    return "The files are too large to compare by line\n";
  }
  if (absl::StrContains(before, '\0') || absl::StrContains(after, '\0')) {
    return "Binary files differ\n";
  }
  dtl::Diff<std::string> diff(Lines(before), Lines(after));
  diff.onHuge();
  diff.compose();
  diff.composeUnifiedHunks();
  std::ostringstream out;
  diff.printUnifiedFormat(out);
  return out.str();
}

std::string ClosestWord(absl::string_view typed,
                        absl::Span<const std::string> words) {
  const std::string from = absl::AsciiStrToLower(typed.substr(0, 100));
  std::string closest;
  // In letters added or dropped, so a wrong or swapped one counts twice.
  int64_t fewest = std::min<int64_t>(std::ssize(from), 3 + (from.size() > 5));
  for (const std::string& to : words) {
    dtl::Diff<char, std::string> diff(from, to);
    diff.compose();
    const bool is_cut_short = from.size() > 3 && to.starts_with(from);
    const int64_t edits = is_cut_short ? 1 : diff.getEditDistance();
    if (edits < fewest) closest = to;
    fewest = std::min(fewest, edits);
  }
  return closest;
}

}  // namespace modcast
