#ifndef MODCAST_BASE_LINE_DIFF_H_
#define MODCAST_BASE_LINE_DIFF_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace modcast {

// The hunks of a unified diff between two texts, without the lines that name
// the files. For binary or very large input, one line that says so.
std::string UnifiedDiff(absl::string_view before, absl::string_view after);

// The one of `words` that `typed` is most likely a slip for, or "".
std::string ClosestWord(absl::string_view typed,
                        absl::Span<const std::string> words);

// Texts beyond this are not compared line by line.
inline constexpr size_t kMaxDiffSize = size_t{1} << 20;

}  // namespace modcast

#endif  // MODCAST_BASE_LINE_DIFF_H_
