#ifndef MODCAST_RELEASE_TREE_BUILDER_H_
#define MODCAST_RELEASE_TREE_BUILDER_H_

#include <map>
#include <string>

#include "release/tree.h"

namespace modcast {

// Nodes by their path in a tree, such as "site/a/b.py". Parent directories are
// implied. A directory's node stands for a finished subtree, unless other
// paths lie below it.
using PathMap = std::map<std::string, Node>;

// Returns the root of the tree of `nodes`, and adds its directories to
// `directories`.
absl::StatusOr<Node> BuildTree(const PathMap& nodes, DirectorySet& directories);

}  // namespace modcast

#endif  // MODCAST_RELEASE_TREE_BUILDER_H_
