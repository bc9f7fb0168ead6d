#ifndef MODCAST_CLIENT_CACHE_EVICTION_H_
#define MODCAST_CLIENT_CACHE_EVICTION_H_

#include <cstdint>
#include <set>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/cache/cache_layout.h"

namespace modcast {

// A view that a process has been given this recently may not be in its log yet.
inline constexpr absl::Duration kViewGraceTime = absl::Seconds(2);

// Keeps the view that `link` points into, for as long as it does.
absl::Status PinThroughLink(const CacheLayout& layout, const fs::path& link);

// The disk space of all below `directory`, with hard links counted once.
uint64_t DiskUsage(const fs::path& directory);

struct Evicted {
  size_t views = 0;
  uint64_t size = 0;  // Of the cache, afterwards.
  // The files that programs had written in those, and where they are now.
  size_t saved_files = 0;
  std::set<std::string> saved_in;
};

using RunningLister =
    absl::FunctionRef<absl::StatusOr<absl::flat_hash_set<Digest>>()>;

// Removes the least recently used views, and what only they need, until the
// cache is within `capacity`. Spares those that are pinned, locked, have just
// been used, or are of a release that is running; and with `spare_last`, the
// last used of the others. It holds `in_use` only to choose views and rename
// them, and no view may be opened or used then. Calls must not overlap.
absl::StatusOr<Evicted> Evict(const CacheLayout& layout, uint64_t capacity,
                              absl::Mutex& in_use, RunningLister list_running,
                              bool spare_last);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_EVICTION_H_
