#ifndef MODCAST_SERVER_RPC_MESSAGES_H_
#define MODCAST_SERVER_RPC_MESSAGES_H_

// Messages as they travel, for a call whose bytes are too many to copy into a
// protobuf and out again.

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include <memory>
#include <string>

#include "base/status.h"
#include "modcast/v1/common.pb.h"
#include "server/store/channels.h"

namespace modcast {

inline size_t WireSize(const google::protobuf::MessageLite& message) {
  return message.ByteSizeLong();
}
inline size_t WireSize(const grpc::ByteBuffer& message) {
  return message.Length();
}

// InvalidArgument if `wire` is no such message.
absl::Status ParseWire(const grpc::ByteBuffer& wire,
                       google::protobuf::MessageLite& message);

grpc::ByteBuffer ToWire(const google::protobuf::MessageLite& message);
// The message whose only field is the one numbered `field`, of type bytes.
grpc::ByteBuffer MessageOfBytes(int field,
                                std::shared_ptr<const std::string> bytes);

v1::Move ToProto(const MoveRecord& record);

// The move that `identity` asks for now.
absl::StatusOr<MoveRecord> ParseMoveRequest(const v1::Move& message,
                                            const Identity& identity);

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_MESSAGES_H_
