#include "server/rpc/move_messages.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "proto/conversions.h"
#include "release/signature.h"

namespace modcast {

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
