#ifndef MODCAST_CLIENT_CACHE_SERVED_FILES_H_
#define MODCAST_CLIENT_CACHE_SERVED_FILES_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/cache/cache_layout.h"
#include "release/tags.h"
#include "release/tree_walk.h"

namespace modcast {

// Tells the files that were laid out in a view or a layer from what programs
// have written there. It goes by records that are kept in that prefix, beside
// each unit's marker. A marker's time says when its unit was last known to be
// as served, so only the files that have changed since then are hashed.
class ServedFiles {
 public:
  // Notes the `trees` of the unit whose marker is `marker`.
  static absl::Status Record(const fs::path& marker,
                             const Interpreter& interpreter,
                             absl::Span<const Listing* const> trees);

  // Whether that unit, at `placement`, is still as it was served. Its files
  // that are older than `fresh_since` are given the present time, as installing
  // them would.
  static bool CheckAndRenew(const fs::path& marker, const Placement& placement,
                            absl::Time fresh_since);

  // Reads all records of `prefix`.
  explicit ServedFiles(const fs::path& prefix);

  // Whether `path`, which is in the prefix, is a file or link as it was served.
  bool Has(const fs::path& path) const;

 private:
  struct Entry {
    Node node;
    absl::Time checked;
  };

  absl::flat_hash_map<std::string, Entry> entries_;  // By path.
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_SERVED_FILES_H_
