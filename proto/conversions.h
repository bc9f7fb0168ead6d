#ifndef MODCAST_PROTO_CONVERSIONS_H_
#define MODCAST_PROTO_CONVERSIONS_H_

#include "absl/time/time.h"
#include "base/status.h"
#include "modcast/v1/audit.pb.h"
#include "modcast/v1/common.pb.h"
#include "release/audit_record.h"
#include "release/move.h"
#include "release/tags.h"

namespace modcast {

// These cover a move's state, and leave out why, when and by whom it was made.
v1::Move ToProto(const Move& move);
absl::StatusOr<Move> FromProto(const v1::Move& message);

v1::Interpreter ToProto(const Interpreter& interpreter);
absl::StatusOr<Interpreter> FromProto(const v1::Interpreter& message);

google::protobuf::Timestamp ToProto(absl::Time time);
absl::Time FromProto(const google::protobuf::Timestamp& message);

// "publish", "promote" or "rollback".
std::string ActionName(v1::Move::Action action);

v1::Record ToProto(const AuditRecord& record);
absl::StatusOr<AuditRecord> FromProto(const v1::Record& message);

v1::ModuleSet ToProto(const ModuleSet& set);
absl::StatusOr<ModuleSet> FromProto(const v1::ModuleSet& message);

}  // namespace modcast

#endif  // MODCAST_PROTO_CONVERSIONS_H_
