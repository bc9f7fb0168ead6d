#include "release/difference.h"

#include <algorithm>

#include "release/tree_walk.h"

namespace modcast {
namespace {

// The same variant in `other`; or, where each side has just one, that.
const Distribution* Match(const Distribution& distribution, const Release& own,
                          const Release& other) {
  const absl::Span<const Distribution> variants =
      other.Named(distribution.name);
  return variants.size() == 1 && own.Named(distribution.name).size() == 1
             ? variants.data()
             : other.Counterpart(distribution);
}

std::optional<Node> Leaf(const Node* node) {
  if (node == nullptr || node->is_directory()) return std::nullopt;
  return *node;
}

}  // namespace

std::vector<DistributionChange> CompareReleases(const Release* before,
                                                const Release& after) {
  std::vector<DistributionChange> changes;
  for (const Distribution& now : after.distributions()) {
    const Distribution* then = before ? Match(now, after, *before) : nullptr;
    if (then == nullptr || *then != now) changes.push_back({then, &now});
  }
  if (before == nullptr) return changes;
  for (const Distribution& then : before->distributions()) {
    if (!Match(then, *before, after)) changes.push_back({&then, nullptr});
  }
  std::ranges::stable_sort(changes, {}, [](const DistributionChange& change) {
    return (change.after ? change.after : change.before)->name;
  });
  return changes;
}

absl::StatusOr<std::vector<FileChange>> CompareTrees(const Node& before,
                                                     const Node& after,
                                                     DirectorySource& source) {
  std::vector<FileChange> changes;
  RETURN_IF_ERROR(WalkTrees(
      {before, after}, source,
      [&](const std::string& path, absl::Span<const Occurrence> found) {
        const Node* then = NodeIn(found, 0);
        const Node* now = NodeIn(found, 1);
        if (then && now && *then == *now) return false;
        if (Leaf(then) || Leaf(now)) {
          changes.push_back({path, Leaf(then), Leaf(now)});
        }
        return true;
      }));
  std::ranges::sort(changes, {}, &FileChange::path);
  return changes;
}

}  // namespace modcast
