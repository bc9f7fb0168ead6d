#include "server/rpc/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/slice.h>

#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "proto/conversions.h"
#include "release/signature.h"

namespace modcast {

absl::Status ParseWire(const grpc::ByteBuffer& wire,
                       google::protobuf::MessageLite& message) {
  grpc::Slice whole;
  if (wire.DumpToSingleSlice(&whole).ok() &&
      message.ParseFromArray(whole.begin(), static_cast<int>(whole.size()))) {
    return absl::OkStatus();
  }
  return Invalid("the request is not a ", message.GetTypeName());
}

grpc::ByteBuffer ToWire(const google::protobuf::MessageLite& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

grpc::ByteBuffer MessageOfBytes(int field,
                                std::shared_ptr<const std::string> bytes) {
  using google::protobuf::io::CodedOutputStream;
  using Owner = std::shared_ptr<const std::string>;
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> head;  // Two varints.
  uint8_t* end = CodedOutputStream::WriteTagToArray(
      field << 3 | kLengthDelimited, head.data());
  end = CodedOutputStream::WriteVarint64ToArray(bytes->size(), end);
  const std::string& body = *bytes;
  const std::array slices = {
      grpc::Slice(head.data(), end - head.data()),
      grpc::Slice(
          const_cast<char*>(body.data()), body.size(),
          [](void* owner) { delete static_cast<Owner*>(owner); },
          new Owner(std::move(bytes)))};
  return {slices.data(), slices.size()};
}

v1::Move ToProto(const MoveRecord& record) {
  v1::Move message = ToProto(record.move);
  v1::Move::Action action = v1::Move::ACTION_UNSPECIFIED;
  v1::Move::Action_Parse(absl::AsciiStrToUpper(record.action), &action);
  message.set_action(action);
  message.set_message(record.message);
  message.set_signature(record.signature);
  message.set_identity(record.identity);
  *message.mutable_time() = ToProto(record.time);
  return message;
}

absl::StatusOr<MoveRecord> ParseMoveRequest(const v1::Move& message,
                                            const Identity& identity) {
  constexpr size_t kMaxMessageSize = 4096;
  ASSIGN_OR_RETURN(Move move, FromProto(message));
  if (message.action() == v1::Move::ACTION_UNSPECIFIED ||
      !v1::Move::Action_IsValid(message.action())) {
    return Invalid("a move needs an action");
  }
  if (message.message().size() > kMaxMessageSize) {
    return Invalid("a move's message may have ", kMaxMessageSize, " bytes");
  }
  // Hosts are given only a few of the moves that claim a key, so false claims
  // could crowd out a true one.
  if (const std::string& signature = message.signature(); !signature.empty()) {
    const std::optional<PublicKey> key = PublicKey::ClaimedBy(signature);
    if (!key || !key->Signed(move, signature)) {
      return Invalid(move.Ref(), " does not match its signature");
    }
  }
  // Whoever could skip to the last number could stop a channel for good.
  if (move.skipped > 0) {
    RETURN_IF_ERROR(Annotate(identity.Check(Permission::kAdmin),
                             "cannot skip the numbers of moves"));
    if (move.generation > kMaxSkipTarget) {
      return PermissionDenied("a move may skip to ", kMaxSkipTarget,
                              " at most");
    }
  }
  return MoveRecord{.move = std::move(move),
                    .action = ActionName(message.action()),
                    .message = message.message(),
                    .signature = message.signature(),
                    .identity = identity.name,
                    .time = absl::Now()};
}

}  // namespace modcast
