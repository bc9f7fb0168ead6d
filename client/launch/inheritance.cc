#include "client/launch/inheritance.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace modcast {

std::optional<Inheritance> FindInheritance(const Environment& environment,
                                           const Ref& channel) {
  const std::vector<std::string> words =
      absl::StrSplit(Lookup(environment, kReleaseVariable), ':');
  const absl::StatusOr<Digest> release = Digest::FromHex(words[0]);
  if (!release.ok() || words.size() < 2 || words[1] != channel.str()) {
    return std::nullopt;
  }
  return Inheritance{*release, words.size() > 2};
}

Environment Bequeath(const Inheritance& inheritance, const Settings& settings,
                     const Environment& environment,
                     const fs::path& bootstrap) {
  Environment variables = settings.absolute_paths;
  variables[kReleaseVariable] =
      absl::StrCat(inheritance.release.Hex(), ":", settings.channel.str(),
                   inheritance.stale ? ":stale" : "");
  variables["MODCAST_CHANNEL"] = settings.channel.str();
  variables["PYTHONPATH"] =
      PutFirst(Lookup(environment, "PYTHONPATH"), bootstrap);
  return variables;
}

Environment ActivateEnvironment(const Environment& environment,
                                const fs::path& python,
                                const fs::path& prefix) {
  Environment variables = {{kInterpreterVariable, python}};
  const auto former = environment.find(kPrefixVariable);
  if (former == environment.end()) return variables;
  variables[kPrefixVariable] = prefix;
  if (former->second == prefix) return variables;
  variables["VIRTUAL_ENV"] = prefix;
  std::vector<std::string> path = absl::StrSplit(SearchPath(environment), ':');
  if (!former->second.empty()) std::erase(path, former->second + "/bin");
  variables["PATH"] = PutFirst(absl::StrJoin(path, ":"), prefix / "bin");
  return variables;
}

std::string PutFirst(const std::string& list, const std::string& first) {
  if (list.empty()) return first;
  std::vector<std::string> items = absl::StrSplit(list, ':');
  std::erase(items, first);
  items.insert(items.begin(), first);
  return absl::StrJoin(items, ":");
}

}  // namespace modcast
