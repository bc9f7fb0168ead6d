#include "release/patterns.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "release/names.h"

namespace modcast {

absl::StatusOr<DistributionPattern> DistributionPattern::Parse(
    absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits("==", 1));
  DistributionPattern pattern{NormalizeProjectName(Trim(parts.first)),
                              absl::AsciiStrToLower(Trim(parts.second))};
  if (!CheckFileName(pattern.name).ok() ||
      (absl::StrContains(text, "==") && !CheckFileName(pattern.version).ok()) ||
      (pattern.name + pattern.version).find_first_of("<>=~*,") !=
          std::string::npos) {
    return Invalid("'", Printable(text), "' is neither NAME nor NAME==VERSION");
  }
  return pattern;
}

bool DistributionPattern::Matches(const Distribution& distribution) const {
  return (version.empty() ||
          absl::EqualsIgnoreCase(version, distribution.version)) &&
         NormalizeProjectName(distribution.name) == name;
}

std::string DistributionPattern::ToString() const {
  return version.empty() ? name : absl::StrCat(name, "==", version);
}

std::optional<std::string> ModuleAtPath(absl::string_view path) {
  if (!absl::ConsumePrefix(&path, JoinPath(kSiteRoot, "")) ||
      !IsModuleFile(path)) {
    return std::nullopt;
  }
  // The first dot must be the one that starts the file's suffix.
  const size_t dot = path.find('.');
  if (dot == 0 || path[dot - 1] == '/' ||
      absl::StrContains(path.substr(dot), '/')) {
    return std::nullopt;
  }
  std::string name(absl::StripSuffix(path.substr(0, dot), "/__init__"));
  std::ranges::replace(name, '/', '.');
  return name;
}

ModuleSet TopLevelModules(absl::Span<const Distribution* const> distributions) {
  std::vector<std::string> names;
  for (const Distribution* distribution : distributions) {
    for (const std::string& entry : distribution->entries) {
      names.emplace_back(TopLevelName(entry));
    }
  }
  return ModuleSet(std::move(names));
}

}  // namespace modcast
