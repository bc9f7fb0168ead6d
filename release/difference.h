#ifndef MODCAST_RELEASE_DIFFERENCE_H_
#define MODCAST_RELEASE_DIFFERENCE_H_

#include <optional>
#include <string>
#include <vector>

#include "release/release.h"
#include "release/tree.h"

namespace modcast {

// One side is null for a distribution that was added or removed.
struct DistributionChange {
  const Distribution* before = nullptr;
  const Distribution* after = nullptr;
};

// The distributions that differ, by name. `before` may be null.
std::vector<DistributionChange> CompareReleases(const Release* before,
                                                const Release& after);

// One side is unset for a file or symlink that was added or removed.
struct FileChange {
  std::string path;  // In the trees, such as "site/a.py".
  std::optional<Node> before;
  std::optional<Node> after;
};

// The files and symlinks that differ, by path. Reads only the directories that
// differ.
absl::StatusOr<std::vector<FileChange>> CompareTrees(const Node& before,
                                                     const Node& after,
                                                     DirectorySource& source);

}  // namespace modcast

#endif  // MODCAST_RELEASE_DIFFERENCE_H_
