#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cwchar>
#include <locale>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace modcast {

bool IsUtf8(absl::string_view text) {
  static const auto& decoder =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(
          std::locale::classic());
  std::mbstate_t state{};
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const auto* end = begin + text.size();
  // The decoder lets surrogates through, which Python and Protobuf refuse.
  const auto starts_surrogate = [](char8_t first, char8_t second) {
    return first == 0xed && second >= 0xa0;
  };
  return decoder.length(state, begin, end, text.size()) == end - begin &&
         std::adjacent_find(begin, end, starts_surrogate) == end;
}

absl::string_view Trim(absl::string_view text) {
  // Text that was pasted or joined may have a mark after a space, or several.
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, "\xef\xbb\xbf"));
  return text;
}

std::string Printable(absl::string_view text) {
  const bool is_utf8 = IsUtf8(text);
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    bool escape = absl::ascii_iscntrl(byte) || (byte > 0x7f && !is_utf8);
    // U+0080 to U+009F are control characters too.
    if (is_utf8 && byte == 0xc2 && static_cast<uint8_t>(text[i + 1]) < 0xa0) {
      byte = text[++i];
      escape = true;
    }
    // So are the marks that reorder text: U+202A to U+202E and U+2066 to
    // U+2069.
    if (const absl::string_view next = text.substr(i, 3);
        is_utf8 && ((next >= "\xe2\x80\xaa" && next <= "\xe2\x80\xae") ||
                    (next >= "\xe2\x81\xa6" && next <= "\xe2\x81\xa9"))) {
      absl::StrAppendFormat(&shown, "\\u%04x",
                            0x2000 | (next[1] & 0x3f) << 6 | (next[2] & 0x3f));
      i += 2;
      continue;
    }
    if (escape) {
      absl::StrAppendFormat(&shown, "\\x%02x", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1000) return absl::StrCat(bytes, " B");
  double value = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  // From there on, rounding would print 1000.0.
  for (; value >= 999.95; ++prefix) value /= 1000;
  return absl::StrFormat("%.1f %cB", value, *prefix);
}

absl::StatusOr<uint64_t> ParseSize(absl::string_view text) {
  const std::string lowered = absl::AsciiStrToLower(Trim(text));
  const size_t end =
      std::min(lowered.find_first_not_of("0123456789."), lowered.size());
  absl::string_view unit =
      absl::StripSuffix(Trim(absl::string_view(lowered).substr(end)), "b");
  const double base = absl::ConsumeSuffix(&unit, "i") ? 1024 : 1000;
  constexpr std::array<absl::string_view, 5> kUnits = {"", "k", "m", "g", "t"};
  const auto* prefix = std::ranges::find(kUnits, unit);
  double size = 0;
  if (prefix != kUnits.end() &&
      absl::SimpleAtod(lowered.substr(0, end), &size)) {
    size *= std::pow(base, prefix - kUnits.begin());
    if (size >= 1 && size < 1e18) return static_cast<uint64_t>(size);
  }
  return Invalid("'", Printable(text),
                 "' is not a size such as 500MB or 10GiB");
}

std::string CsvField(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

std::string Plural(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Abridge(absl::Span<const std::string> names) {
  constexpr size_t kShown = 6;
  std::string text = absl::StrJoin(names.subspan(0, kShown), ", ");
  if (names.size() > kShown) {
    absl::StrAppend(&text, " and ", names.size() - kShown, " more");
  }
  return text;
}

}  // namespace modcast
