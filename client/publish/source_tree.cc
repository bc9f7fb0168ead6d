#include "client/publish/source_tree.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "release/names.h"

namespace modcast {
namespace {

// A plain .so file is more often a library that code beside it loads by path.
bool IsCode(absl::string_view path) {
  const absl::string_view name = path.substr(path.rfind('/') + 1);
  return IsModuleFile(name) && (!absl::EndsWith(name, ".so") ||
                                absl::StrContains(name, ".cpython-") ||
                                absl::StrContains(name, ".abi3"));
}

// As TopLevelName, but settings.prod.py is no part of the module settings.
absl::string_view ImportName(absl::string_view entry) {
  const bool dotted =
      absl::EndsWith(entry, ".py") && std::ranges::count(entry, '.') > 1;
  return dotted ? entry : TopLevelName(entry);
}

bool HasModules(const PathMap& nodes, const std::string& directory) {
  return std::ranges::any_of(Below(nodes, directory), [](const auto& item) {
    return IsCode(item.first);
  });
}

bool IsPackage(const PathMap& nodes, const std::string& directory) {
  const std::string stem = directory + "/__init__.";
  for (auto it = nodes.lower_bound(stem);
       it != nodes.end() && it->first.starts_with(stem); ++it) {
    if (IsModuleFile(it->first)) return true;
  }
  return false;
}

// Distributes the children of `directory`, whose dotted name is `prefix`.
void Split(const PathMap& nodes, const std::string& directory,
           const std::string& prefix, std::map<std::string, Draft>& by_name) {
  for (const auto& [path, node] : Below(nodes, directory)) {
    const std::string entry = path.substr(directory.size() + 1);
    if (absl::StrContains(entry, '/')) continue;
    const absl::string_view stem = ImportName(entry);
    const std::string name = absl::StrCat(prefix, stem);
    const bool is_code = !absl::StrContains(stem, '.') &&
                         (IsCode(entry) || HasModules(nodes, path));
    if (is_code && node.is_directory() && !IsPackage(nodes, path) &&
        CheckFileName(name).ok()) {
      Split(nodes, path, name + ".", by_name);
      continue;
    }
    // A dotted name may be too long for a distribution's.
    Draft& draft =
        by_name[CheckFileName(name).ok() ? name
                                         : prefix.substr(0, prefix.size() - 1)];
    if (draft.files.empty())
      draft.distribution.kind = Distribution::Kind::kData;
    if (is_code) draft.distribution.kind = Distribution::Kind::kSource;
    draft.files[path] = node;
    const auto below = Below(nodes, path);
    draft.files.insert(below.begin(), below.end());
  }
}

}  // namespace

std::vector<Draft> SplitSourceTree(const PathMap& nodes,
                                   const fs::path& directory) {
  std::map<std::string, Draft> by_name;
  Split(nodes, kSiteRoot, "", by_name);
  std::vector<Draft> drafts;
  for (auto& [name, draft] : by_name) {
    draft.distribution.name = name;
    draft.source_prefix = directory / "";
    drafts.push_back(std::move(draft));
  }
  return drafts;
}

}  // namespace modcast
