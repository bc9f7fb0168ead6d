#ifndef MODCAST_CLIENT_PUBLISH_COMPOSE_H_
#define MODCAST_CLIENT_PUBLISH_COMPOSE_H_

#include <string>
#include <vector>

#include "client/remote/resolve.h"
#include "release/release.h"

namespace modcast {

// What becomes of the channel's distributions that the inputs do not replace.
struct ComposeRules {
  bool update = false;               // They are kept.
  bool prune = false;                // They are dropped.
  std::vector<std::string> removed;  // These are dropped first.
};

// The release of `published` and what `rules` keep of `current`, which may be
// null. FailedPrecondition if something would vanish without being asked to.
absl::StatusOr<ReleasePtr> Compose(std::vector<Distribution> published,
                                   const Release* current,
                                   const ComposeRules& rules);

// Those of `all` that have these names. NotFound for a name
// that none has.
absl::StatusOr<std::vector<Distribution>> Pick(
    std::vector<Distribution> all, const std::vector<std::string>& names);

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

#endif  // MODCAST_CLIENT_PUBLISH_COMPOSE_H_
