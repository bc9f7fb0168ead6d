#include "release/record.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace modcast {

std::vector<std::string> RecordedPaths(absl::string_view record) {
  static const LazyRE2 kRow = {
      R"re((?:"((?:[^"]|"")*)"|([^,\r\n]*))[^\n]*(?:\n|$))re", RE2::Latin1};
  std::vector<std::string> paths;
  record = Trim(record);
  re2::StringPiece rest(record.data(), record.size());
  std::string quoted;
  std::string plain;
  while (!rest.empty() && RE2::Consume(&rest, *kRow, &quoted, &plain)) {
    std::string path = absl::StrReplaceAll(quoted, {{"\"\"", "\""}}) + plain;
    if (!path.empty()) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace modcast
