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

v1::Record ToProto(const AuditRecord& record) {
  v1::Record message;
  message.set_sequence(record.sequence);
  *message.mutable_received() = ToProto(record.received);
  message.set_identity(record.identity);
  message.set_peer(record.peer);
  *message.mutable_time() = ToProto(record.time);
  message.set_kind(record.kind);
  message.set_host(record.host);
  message.set_user(record.user);
  message.set_pid(record.pid);
  message.set_program(record.program);
  message.set_process(record.process);
  message.set_last(record.last);
  message.set_ref(record.ref);
  if (record.release) message.set_release(record.release->Hex());
  if (record.modules) message.set_modules(std::string(record.modules->bytes()));
  message.set_detail(record.detail);
  return message;
}

absl::StatusOr<AuditRecord> FromProto(const v1::Record& message) {
  AuditRecord record{.sequence = message.sequence(),
                     .received = FromProto(message.received()),
                     .time = FromProto(message.time()),
                     .kind = message.kind(),
                     .identity = message.identity(),
                     .peer = message.peer(),
                     .host = message.host(),
                     .user = message.user(),
                     .pid = message.pid(),
                     .program = message.program(),
                     .process = message.process(),
                     .last = message.last(),
                     .ref = message.ref(),
                     .detail = message.detail()};
  if (!message.release().empty()) {
    ASSIGN_OR_RETURN(record.release, Digest::FromHex(message.release()));
  }
  if (!message.modules().empty()) {
    ASSIGN_OR_RETURN(record.modules, Digest::FromBytes(message.modules()));
  }
  return record;
}

v1::ModuleSet ToProto(const ModuleSet& set) {
  v1::ModuleSet message;
  message.set_digest(std::string(set.digest().bytes()));
  message.set_compressed(set.Pack());
  return message;
}

absl::StatusOr<ModuleSet> FromProto(const v1::ModuleSet& message) {
  ASSIGN_OR_RETURN(const Digest digest, Digest::FromBytes(message.digest()));
  return ModuleSet::Unpack(digest, message.compressed());
}

}  // namespace modcast
