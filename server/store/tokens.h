#ifndef MODCAST_SERVER_STORE_TOKENS_H_
#define MODCAST_SERVER_STORE_TOKENS_H_

#include <string>
#include <vector>

#include "release/audit_record.h"
#include "server/store/identity.h"
#include "server/store/sql.h"

namespace modcast {

// Who may call. Each change is in the audit log, by whom `record` says.
// Thread-safe.
class Tokens {
 public:
  explicit Tokens(sql::Database& database) : database_(database) {}

  // 256 random bits, as text.
  static std::string NewSecret();

  // AlreadyExists if a token that still works has the name, unless `replace`.
  absl::Status Create(const Identity& token, absl::string_view secret,
                      AuditRecord record, bool replace = false);
  absl::Status Revoke(const std::string& name, AuditRecord record);
  // By name.
  absl::StatusOr<std::vector<Identity>> List();

  // Reads the database each time. Unauthenticated unless a token that still
  // works has this secret.
  absl::StatusOr<Identity> Authenticate(absl::string_view secret);

 private:
  absl::StatusOr<std::vector<Identity>> Select(absl::string_view clauses,
                                               sql::Parameters parameters);

  sql::Database& database_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_TOKENS_H_
