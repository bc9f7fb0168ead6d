#include "server/store/tokens.h"

#include <openssl/rand.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "server/store/audit_chain.h"
#include "server/store/values.h"

namespace modcast {

std::string Tokens::NewSecret() {
  std::string random(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()),
                 static_cast<int>(random.size())) != 1) {
    std::abort();
  }
  return "modcast_" + absl::BytesToHexString(random);
}

absl::StatusOr<bool> Tokens::HasAdmin() {
  bool found = false;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(
        const auto row,
        txn.QueryInteger("SELECT 1 FROM tokens WHERE name = 'admin'", {}));
    found = row.has_value();
    return absl::OkStatus();
  }));
  return found;
}

absl::Status Tokens::SetAdminSecret(absl::string_view secret) {
  const absl::Time now = absl::Now();
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(AuditChain::AppendOne(
        txn,
        {.record = {.kind = "token", .detail = "admin has a new secret"}}));
    return txn.Execute(
        "INSERT INTO tokens (name, secret_hash, role, created_at)"
        " VALUES ('admin', $1, 'admin', $2)"
        " ON CONFLICT (name) DO UPDATE SET secret_hash = $1, created_at = $2",
        {Column(Digest::Of(secret)), Column(now)});
  });
}

absl::StatusOr<Identity> Tokens::Authenticate(absl::string_view secret) {
  absl::StatusOr<Identity> identity =
      absl::UnauthenticatedError("the token is not known");
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) {
    return txn.Query("SELECT name, role FROM tokens WHERE secret_hash = $1",
                     {Column(Digest::Of(secret))}, [&](const sql::Row& row) {
                       identity = Identity{row.String(0), row.String(1)};
                       return absl::OkStatus();
                     });
  }));
  return identity;
}

}  // namespace modcast
