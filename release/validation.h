#ifndef MODCAST_RELEASE_VALIDATION_H_
#define MODCAST_RELEASE_VALIDATION_H_

#include <string>
#include <vector>

#include "release/release.h"
#include "release/tree.h"

namespace modcast {

// Whether two nodes can be laid out at one path.
bool CanMerge(const Node& a, const Node& b);

// Two distributions that one interpreter could take, and that put different
// things at one path.
struct Conflict {
  std::string path;  // In the trees, such as "site/a.py".
  const Distribution* first;
  const Distribution* second;
};

// Reads only the directories that several distributions share.
absl::StatusOr<std::vector<Conflict>> FindConflicts(
    absl::Span<const Distribution> distributions, DirectorySource& source);

// The names in one root, such as kSiteRoot, of a tree.
absl::StatusOr<std::vector<std::string>> NamesInRoot(const Node& tree,
                                                     const std::string& root,
                                                     DirectorySource& source);

// Checks that the names in the manifest are those in the trees, and that no
// distributions conflict.
absl::Status CheckRelease(const Release& release, DirectorySource& source);

// A path in a tree as users know it: "site/a.py" is "a.py".
absl::string_view DisplayPath(absl::string_view path);

}  // namespace modcast

#endif  // MODCAST_RELEASE_VALIDATION_H_
