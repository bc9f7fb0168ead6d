#include "client/settings/config_file.h"

#include <algorithm>
#include <sstream>
#include <toml.hpp>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/text.h"

namespace modcast {

absl::StatusOr<std::map<std::string, std::string>> ReadConfigFile(
    const fs::path& path) {
  std::map<std::string, std::string> values;
  if (std::error_code error; !fs::exists(path, error)) {
    // Settings that cannot be seen may include a trust file.
    if (error && Exists(path.parent_path())) {
      return FileError("read", path, error);
    }
    return values;
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  // UTF-16 without a byte order mark would pass for UTF-8 but for its NULs.
  if (!IsUtf8(text) || text.find('\0') != std::string::npos) {
    return Invalid(path.string(), " is not UTF-8 text; save it as UTF-8");
  }
  toml::value table;
  try {
    std::istringstream stream(text);
    table = toml::parse(stream, path.string());
  } catch (const toml::syntax_error& error) {
    // The library's message quotes the line, which may hold a token.
    return Invalid(path.string(), ", line ", error.location().line(),
                   ": not valid TOML; write each key once, as key = \"value\"");
  }
  for (const auto& [key, value] : table.as_table()) {
    if (value.is_string()) {
      values[key] = value.as_string().str;
    } else if (value.is_boolean() || value.is_integer()) {
      values[key] = toml::format(value);
    } else if (value.is_array() &&
               std::ranges::all_of(value.as_array(), &toml::value::is_string)) {
      values[key] =
          absl::StrJoin(toml::get<std::vector<std::string>>(value), ",");
    } else {
      return Invalid(
          path.string(), ": '", key,
          "' must be a string, a list of strings, a number, true or false");
    }
  }
  return values;
}

}  // namespace modcast
