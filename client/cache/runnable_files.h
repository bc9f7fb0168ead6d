#ifndef MODCAST_CLIENT_CACHE_RUNNABLE_FILES_H_
#define MODCAST_CLIENT_CACHE_RUNNABLE_FILES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "client/cache/held_trees.h"
#include "client/cache/view_plan.h"

namespace modcast {

// Checks the sizes of one view's scripts and start-up files. Those run without
// being imported, so the loader never sees them. Thread-safe.
class RunnableFiles {
 public:
  explicit RunnableFiles(CacheLayout layout) : trees_(std::move(layout)) {}

  // False if one of `unit`, which has been laid out at `placement`, has been
  // deleted or has another size.
  bool AreIntact(const Unit& unit, const Placement& placement)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  using Sizes = std::vector<std::pair<std::string, uint64_t>>;  // By path.

  absl::StatusOr<Sizes> List(const Unit::Member& member) const;

  const HeldTrees trees_;
  absl::Mutex mu_;
  absl::flat_hash_map<Digest, Sizes> by_tree_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_RUNNABLE_FILES_H_
