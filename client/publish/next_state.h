#ifndef MODCAST_CLIENT_PUBLISH_NEXT_STATE_H_
#define MODCAST_CLIENT_PUBLISH_NEXT_STATE_H_

#include <vector>

#include "client/publish/compose.h"
#include "client/remote/resolve.h"

namespace modcast {

struct NextState {
  ChannelState state;
  std::vector<ReleasePtr> releases;  // The stable one, then any canary.
};

// The channel's state once `published` has been composed with `head`. An update
// changes both sides of a canary, which may be another team's; all else ends
// it.
absl::StatusOr<NextState> ComposeState(
    Server& server, const std::vector<Distribution>& published,
    const Resolved& head, const ComposeRules& rules);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_NEXT_STATE_H_
