#ifndef MODCAST_SERVER_STORE_AUTHORITY_H_
#define MODCAST_SERVER_STORE_AUTHORITY_H_

#include "server/store/store.h"

namespace modcast {

// PermissionDenied unless `identity` may move that channel, and change all that
// the move changes. FailedPrecondition if the move has a blob that it cannot
// claim.
absl::Status CheckMayMove(Store& store, const Identity& identity,
                          const Move& move);

// Whether `identity` can read a release that is, or has the tree, `digest`.
absl::StatusOr<bool> MayRead(Store& store, const Identity& identity,
                             const Digest& digest);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_AUTHORITY_H_
