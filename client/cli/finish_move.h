#ifndef MODCAST_CLIENT_CLI_FINISH_MOVE_H_
#define MODCAST_CLIENT_CLI_FINISH_MOVE_H_

#include "client/cli/move_flags.h"

namespace modcast {

// For a move that builds on the head, and whose --vouch is for the release that
// it goes to. A server could put an unsigned head at that release.
absl::Status CheckHeadIsSigned(const MoveOptions& options,
                               const Resolved& head);

absl::Status NoSuchChannel(const MoveOptions& options);

// Says how the channel's release differs from `before`, unless the report is
// JSON. `likely` is a release that it may have moved to, or null.
absl::Status SayMoveChanges(const Context& context, Server& server,
                            const Resolved& before, const MoveOutcome& outcome,
                            ReleasePtr likely = nullptr);

// Says where the channel is, with `remark`, and then does what --wait asks.
absl::Status FinishMove(const Context& context, Server& server,
                        const MoveFlags& flags, const MoveOutcome& outcome,
                        absl::string_view remark);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_FINISH_MOVE_H_
