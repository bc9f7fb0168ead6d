#ifndef MODCAST_CLIENT_REMOTE_RESOLVE_H_
#define MODCAST_CLIENT_REMOTE_RESOLVE_H_

#include <optional>
#include <string>

#include "client/remote/server.h"
#include "release/move.h"
#include "release/release.h"

namespace modcast {

struct Resolved {
  ReleasePtr release;
  std::optional<Move> move;  // Unset if the ref is an id.
};

struct ResolveOptions {
  std::string host;  // Without one, the stable side of a canary is taken.
  ReleasePtr known;  // A likely answer, whose manifest then need not travel.
  absl::Duration timeout = Server::kLookupTimeout;
};

// Asks what `ref` names, and checks that the answer is about that ref.
absl::StatusOr<Resolved> Resolve(Server& server, const Ref& ref,
                                 const ResolveOptions& options = {});

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_RESOLVE_H_
