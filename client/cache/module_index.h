#ifndef MODCAST_CLIENT_CACHE_MODULE_INDEX_H_
#define MODCAST_CLIENT_CACHE_MODULE_INDEX_H_

#include <string>

#include "absl/types/span.h"
#include "release/tree_walk.h"

namespace modcast {

// One member of a unit, as it is on disk.
struct IndexedMember {
  const Listing* files;
  const Listing* bytecode;  // Null if it has none.
  Digest pack;              // The root of its bytecode tree.
};

// The table from which the Python finder answers without a look at the disk:
// each module file's size, and where its bytecode is
// (docs/reference/host-formats.md).
std::string EncodeModuleIndex(absl::Span<const IndexedMember> members);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_MODULE_INDEX_H_
