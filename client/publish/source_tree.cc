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

class Splitter {
 public:
  explicit Splitter(const PathMap& nodes) : nodes_(nodes) {}

  // Distributes the children of `directory`, whose dotted name is `prefix`.
  void Split(const std::string& directory, const std::string& prefix) {
    for (const auto& [path, node] : Below(nodes_, directory)) {
      const std::string entry = path.substr(directory.size() + 1);
      if (absl::StrContains(entry, '/')) continue;
      const absl::string_view stem = ImportName(entry);
      const std::string name = absl::StrCat(prefix, stem);
      const bool is_code =
          !absl::StrContains(stem, '.') && (IsCode(entry) || HasModules(path));
      if (is_code && node.is_directory() && !IsPackage(path) &&
          CheckFileName(name).ok()) {
        Split(path, name + ".");
        continue;
      }
      // A dotted name may be too long for a distribution's.
      Draft& draft = drafts_[CheckFileName(name).ok()
                                 ? name
                                 : prefix.substr(0, prefix.size() - 1)];
      if (draft.files.empty())
        draft.distribution.kind = Distribution::Kind::kData;
      if (is_code) draft.distribution.kind = Distribution::Kind::kSource;
      draft.files[path] = node;
      const auto below = Below(nodes_, path);
      draft.files.insert(below.begin(), below.end());
    }
  }

  std::vector<Draft> Finish() && {
    std::vector<Draft> drafts;
    for (auto& [name, draft] : drafts_) {
      draft.distribution.name = name;
      drafts.push_back(std::move(draft));
    }
    return drafts;
  }

 private:
  bool HasModules(const std::string& directory) const {
    return std::ranges::any_of(Below(nodes_, directory), [](const auto& item) {
      return IsCode(item.first);
    });
  }

  bool IsPackage(const std::string& directory) const {
    const std::string stem = directory + "/__init__.";
    for (auto it = nodes_.lower_bound(stem);
         it != nodes_.end() && it->first.starts_with(stem); ++it) {
      if (IsModuleFile(it->first)) return true;
    }
    return false;
  }

  const PathMap& nodes_;
  std::map<std::string, Draft> drafts_;
};

}  // namespace

std::vector<Draft> SplitSourceTree(const PathMap& nodes) {
  Splitter splitter(nodes);
  splitter.Split(kSiteRoot, "");
  return std::move(splitter).Finish();
}

}  // namespace modcast
