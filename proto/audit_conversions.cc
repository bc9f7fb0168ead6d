#include "proto/audit_conversions.h"

#include "proto/conversions.h"

namespace modcast {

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
