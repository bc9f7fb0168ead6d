#include "base/line_diff.h"

#include <dtl/dtl.hpp>
#include <sstream>
#include <vector>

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

}  // namespace modcast
