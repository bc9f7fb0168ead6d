#include "release/validation.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "base/text.h"
#include "release/tree_walk.h"

namespace modcast {
namespace {

absl::Status CheckNames(const Distribution& distribution,
                        DirectorySource& source) {
  ASSIGN_OR_RETURN(const auto entries,
                   NamesInRoot(distribution.files, kSiteRoot, source));
  ASSIGN_OR_RETURN(const auto scripts,
                   NamesInRoot(distribution.files, kScriptsRoot, source));
  ASSIGN_OR_RETURN(const auto metadata,
                   NamesInRoot(distribution.metadata, kSiteRoot, source));
  std::vector<std::string> declared;
  if (!distribution.metadata_entry.empty()) {
    declared.push_back(distribution.metadata_entry);
  }
  if (entries != distribution.entries || scripts != distribution.scripts ||
      metadata != declared) {
    return Invalid("the top-level names of ", distribution.Label(),
                   " are not those in its trees");
  }
  return absl::OkStatus();
}

}  // namespace

bool CanMerge(const Node& a, const Node& b) {
  if (a.is_directory() && b.is_directory()) return true;
  if (a.is_file() && b.is_file()) return a.digest == b.digest;
  return a == b;
}

absl::StatusOr<std::vector<Conflict>> FindConflicts(
    absl::Span<const Distribution> distributions, DirectorySource& source) {
  std::vector<Node> roots;
  for (const Distribution& distribution : distributions) {
    roots.insert(roots.end(), {distribution.files, distribution.metadata});
  }
  const auto owner = [&](const Occurrence& occurrence) {
    return &distributions[occurrence.tree / 2];
  };
  std::vector<Conflict> conflicts;
  const auto visit = [&](const std::string& path,
                         absl::Span<const Occurrence> all) {
    const auto merges = [&](const Occurrence& other) {
      return CanMerge(*all[0].node, *other.node);
    };
    const bool agree = std::ranges::all_of(all, merges);
    for (size_t i = 0; !agree && i < all.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const Distribution* first = owner(all[j]);
        const Distribution* second = owner(all[i]);
        if (!CanMerge(*all[i].node, *all[j].node) &&
            (first == second || first->name != second->name) &&
            TagsOverlap(first->tags, second->tags)) {
          conflicts.push_back({path, first, second});
        }
      }
    }
    // Variants of one name never meet, so what only they share is no concern.
    return std::ranges::any_of(all, [&](const Occurrence& other) {
      return owner(other)->name != owner(all[0])->name;
    });
  };
  RETURN_IF_ERROR(WalkTrees(roots, source, visit));
  return conflicts;
}

absl::StatusOr<std::vector<std::string>> NamesInRoot(const Node& tree,
                                                     const std::string& root,
                                                     DirectorySource& source) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(WalkTrees(
      {tree}, source, [&](const std::string& path, const auto& /*found*/) {
        if (path.empty() || path == root) return true;
        if (path.starts_with(root + "/")) {
          names.push_back(path.substr(root.size() + 1));
        }
        return false;
      }));
  return names;
}

absl::Status CheckRelease(const Release& release, DirectorySource& source) {
  for (const Distribution& distribution : release.distributions()) {
    RETURN_IF_ERROR(CheckNames(distribution, source));
  }
  ASSIGN_OR_RETURN(const std::vector<Conflict> conflicts,
                   FindConflicts(release.distributions(), source));
  if (conflicts.empty()) return absl::OkStatus();
  const auto& [path, first, second] = conflicts[0];
  return Invalid(first->Label(), " and ", second->Label(),
                 " have different contents at ", Printable(DisplayPath(path)),
                 "; a release can hold only one of them");
}

absl::string_view DisplayPath(absl::string_view path) {
  return absl::StripPrefix(path, JoinPath(kSiteRoot, ""));
}

}  // namespace modcast
