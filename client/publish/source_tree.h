#ifndef MODCAST_CLIENT_PUBLISH_SOURCE_TREE_H_
#define MODCAST_CLIENT_PUBLISH_SOURCE_TREE_H_

#include <vector>

#include "base/file.h"
#include "client/publish/draft.h"

namespace modcast {

// Cuts a source tree into distributions: each top-level package, module and
// other entry is one. So is each child of a namespace package, named with dots,
// so that teams can update their parts of it apart. `directory` is where the
// user has the tree.
std::vector<Draft> SplitSourceTree(const PathMap& nodes,
                                   const fs::path& directory);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_SOURCE_TREE_H_
