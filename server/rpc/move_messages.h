#ifndef MODCAST_SERVER_RPC_MOVE_MESSAGES_H_
#define MODCAST_SERVER_RPC_MOVE_MESSAGES_H_

#include "modcast/v1/common.pb.h"
#include "server/store/channels.h"

namespace modcast {

v1::Move ToProto(const MoveRecord& record);

// The move that `identity` asks for now.
absl::StatusOr<MoveRecord> ParseMoveRequest(const v1::Move& message,
                                            const Identity& identity);

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_MOVE_MESSAGES_H_
