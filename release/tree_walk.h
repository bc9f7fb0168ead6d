#ifndef MODCAST_RELEASE_TREE_WALK_H_
#define MODCAST_RELEASE_TREE_WALK_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "release/tree.h"

namespace modcast {

// A node, and the position of its tree among those being walked.
struct Occurrence {
  size_t tree;
  const Node* node;
};

// The node that the tree at position `tree` has among `occurrences`, or null.
const Node* NodeIn(absl::Span<const Occurrence> occurrences, size_t tree);

// Is shown a path and the trees that have it. Returns whether to enter it.
using TreeVisitor = absl::FunctionRef<absl::StatusOr<bool>(
    const std::string& path, absl::Span<const Occurrence> occurrences)>;

// Walks trees side by side, starting with their roots at the path "". Goes
// breadth first, so a remote source is asked once for each level.
absl::Status WalkTrees(absl::Span<const Node> roots, DirectorySource& source,
                       TreeVisitor visit);

struct ListedNode {
  std::string path;
  Node node;
};

// All that is below a root, in the order of WalkTrees: parents come first.
using Listing = std::vector<ListedNode>;

// Lists a tree, and refuses one that could write outside the place where it is
// laid out.
absl::StatusOr<Listing> ListTree(const Node& root, DirectorySource& source);

// Checks that the symlink at `path` stays inside the site root. ".." may only
// lead the target, which makes that hold through chains of links too.
absl::Status CheckSymlink(absl::string_view path, absl::string_view target);

}  // namespace modcast

#endif  // MODCAST_RELEASE_TREE_WALK_H_
