#ifndef MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_
#define MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_

// The fields of requests and replies that are about a view.

#include <vector>

#include "client/cache/view.h"
#include "client/protocol/requests.h"
#include "client/settings/settings.h"

namespace modcast {

// The units that a "require" names. FailedPrecondition if the release has the
// module only for other interpreters. For `data`, all metadata must be on disk.
absl::StatusOr<std::vector<size_t>> WantedUnits(const RequireRequest& request,
                                                View& view);

// Where the view is, and which of its names are ready and which pending.
void DescribeView(const CacheLayout& layout, const View& view,
                  const Sender& sender, const Settings& settings,
                  ViewReply& reply);

// The top-level names of `units`, each followed by its unit's key.
Names ReadyNames(const ViewPlan& plan, absl::Span<const size_t> units);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_
