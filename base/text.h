#ifndef MODCAST_BASE_TEXT_H_
#define MODCAST_BASE_TEXT_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace modcast {

bool IsUtf8(absl::string_view text);

// `text` without a leading byte-order mark or surrounding white space.
absl::string_view Trim(absl::string_view text);

// `text` with its control characters escaped, safe to show on a terminal.
std::string Printable(absl::string_view text);

// "12 B", "3.4 kB", "120.0 MB".
std::string FormatBytes(uint64_t bytes);

// A positive number of bytes: "4096", "500 MB", "1.5GiB".
absl::StatusOr<uint64_t> ParseSize(absl::string_view text);

// `text`, in quotes if CSV needs them.
std::string CsvField(const std::string& text);

// "1 file", "2 files".
std::string Plural(uint64_t count, absl::string_view noun);

// "a, b, c and 4 more".
std::string Abridge(absl::Span<const std::string> names);

}  // namespace modcast

#endif  // MODCAST_BASE_TEXT_H_
