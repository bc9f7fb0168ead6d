#ifndef MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_
#define MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_

// The fields of requests and replies that are about a view.

#include <vector>

#include "client/cache/view.h"
#include "client/launch/message.h"

namespace modcast {

// The sender's kind of interpreter. Its glibc is the agent's own.
absl::StatusOr<Target> ReadTarget(const Message& request);
void WriteTarget(const Target& target, Message& request);

// The groups that a "require" names. FailedPrecondition if the release has the
// module only for other interpreters.
absl::StatusOr<std::vector<size_t>> ReadWantedGroups(const Message& request,
                                                     View& view);

// Where the view is, and which of its names are ready and which pending.
void DescribeView(const CacheLayout& layout, const View& view, Message& reply);

// Says that the names of `groups` are ready.
void DescribeReady(const ViewPlan& plan, absl::Span<const size_t> groups,
                   Message& reply);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_VIEW_MESSAGES_H_
