#include "base/environment.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/str_split.h"

namespace modcast {

Environment CurrentEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    environment.insert(std::pair<std::string, std::string>(
        absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  return environment;
}

std::string Lookup(const Environment& environment, const std::string& name) {
  const auto it = environment.find(name);
  return it == environment.end() ? "" : it->second;
}

std::string SearchPath(const Environment& environment) {
  const std::string path = Lookup(environment, "PATH");
  return path.empty() ? "/usr/local/bin:/usr/bin:/bin" : path;
}

std::optional<std::filesystem::path> XdgDirectory(
    const Environment& environment, const std::string& variable,
    const std::filesystem::path& below_home) {
  std::filesystem::path path = Lookup(environment, variable);
  if (path.is_absolute()) return path;
  path = Lookup(environment, "HOME");
  if (path.is_absolute()) return path / below_home;
  return std::nullopt;
}

}  // namespace modcast
