#ifndef MODCAST_SERVER_STORE_AUDIT_LOG_H_
#define MODCAST_SERVER_STORE_AUDIT_LOG_H_

#include <map>
#include <string>

#include "absl/time/time.h"
#include "server/store/sql.h"

namespace modcast {

struct AuditRecord {
  absl::Time time;
  std::string kind;      // Such as "publish".
  std::string identity;  // The token's name; "" for the server itself.
  std::string peer;      // The caller's address.
  std::map<std::string, std::string> fields;  // What this kind of record says.
};

// Extends the hash chain, as a part of `txn`. Other transactions that append
// wait for this one to end, so call it before reading what they could change.
absl::Status AppendToAuditLog(sql::Transaction& txn, const AuditRecord& record);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_AUDIT_LOG_H_
