#ifndef MODCAST_PROTO_AUDIT_CONVERSIONS_H_
#define MODCAST_PROTO_AUDIT_CONVERSIONS_H_

#include "modcast/v1/audit.pb.h"
#include "release/audit_record.h"

namespace modcast {

v1::Record ToProto(const AuditRecord& record);
absl::StatusOr<AuditRecord> FromProto(const v1::Record& message);

v1::ModuleSet ToProto(const ModuleSet& set);
absl::StatusOr<ModuleSet> FromProto(const v1::ModuleSet& message);

}  // namespace modcast

#endif  // MODCAST_PROTO_AUDIT_CONVERSIONS_H_
