#include "proto/conversions.h"

#include "absl/strings/ascii.h"

namespace modcast {

v1::Move ToProto(const Move& move) {
  v1::Move message;
  message.set_channel(move.channel.str());
  message.set_generation(move.generation);
  message.set_skipped(move.skipped);
  message.set_release(move.state.release.Hex());
  if (move.state.canary) {
    message.set_canary_release(move.state.canary->release.Hex());
    message.set_canary_percent(move.state.canary->percent);
  }
  return message;
}

absl::StatusOr<Move> FromProto(const v1::Move& message) {
  ASSIGN_OR_RETURN(const auto channel, ChannelName::Parse(message.channel()));
  if (message.generation() < 1 || message.generation() > UINT32_MAX) {
    return Invalid("moves are numbered from 1 to ", UINT32_MAX);
  }
  if (message.skipped() < 0 || message.skipped() >= message.generation()) {
    return Invalid("move ", message.generation(), " cannot skip ",
                   message.skipped(), " numbers");
  }
  Move move{.channel = channel,
            .generation = message.generation(),
            .skipped = message.skipped()};
  ASSIGN_OR_RETURN(move.state.release, Digest::FromHex(message.release()));
  const uint32_t percent = message.canary_percent();
  if (message.canary_release().empty() && percent == 0) return move;
  if (percent < 1 || percent > 99) {
    return Invalid("a canary takes 1 to 99 percent of hosts, not ", percent);
  }
  ASSIGN_OR_RETURN(const auto canary,
                   Digest::FromHex(message.canary_release()));
  move.state.canary = {canary, percent};
  return move;
}

v1::Interpreter ToProto(const Interpreter& interpreter) {
  v1::Interpreter message;
  message.set_extension_suffix(interpreter.extension_suffix);
  message.set_glibc(absl::StrCat("2.", interpreter.glibc_minor));
  return message;
}

absl::StatusOr<Interpreter> FromProto(const v1::Interpreter& message) {
  return Interpreter::Parse(message.extension_suffix(), message.glibc());
}

google::protobuf::Timestamp ToProto(absl::Time time) {
  const timespec parts = absl::ToTimespec(time);
  google::protobuf::Timestamp message;
  message.set_seconds(parts.tv_sec);
  message.set_nanos(static_cast<int32_t>(parts.tv_nsec));
  return message;
}

absl::Time FromProto(const google::protobuf::Timestamp& message) {
  return absl::FromUnixSeconds(message.seconds()) +
         absl::Nanoseconds(message.nanos());
}

std::string ActionName(v1::Move::Action action) {
  return absl::AsciiStrToLower(v1::Move::Action_Name(action));
}

}  // namespace modcast
