#ifndef MODCAST_CLIENT_FETCH_VIEW_CHANGES_H_
#define MODCAST_CLIENT_FETCH_VIEW_CHANGES_H_

// What a swap from one view to another means for a running process.

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/cache/cache_layout.h"
#include "client/cache/view_plan.h"
#include "client/remote/server.h"

namespace modcast {

// The units that a process needs if it has imported these top-level names.
std::vector<size_t> UnitsInUse(const ViewPlan& plan,
                               absl::Span<const std::string> loaded);

// The paths in site-packages that differ, sorted, each led by "+" (added), "-"
// (removed) or "~" (changed). Of distributions that are not in use, only the
// top-level entries that come and go are listed. Reads just the directories
// that differ, and asks `server` only for those that the cache has lost.
absl::StatusOr<std::vector<std::string>> ListViewChanges(
    const ViewPlan& before, const ViewPlan& after,
    absl::Span<const std::string> loaded, const CacheLayout& layout,
    Server& server, std::vector<ReleasePtr> releases);

// The top-level names that come from source trees, and not from projects.
std::vector<std::string> SourceNames(const ViewPlan& plan);

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_VIEW_CHANGES_H_
