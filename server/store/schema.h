#ifndef MODCAST_SERVER_STORE_SCHEMA_H_
#define MODCAST_SERVER_STORE_SCHEMA_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "server/sql/sql.h"

namespace modcast {

// The scripts of migrations/, in order. The schema's version is their number.
absl::Span<const absl::string_view> Migrations();

// Runs the `migrations` that the database has not had, in one transaction.
// FailedPrecondition, with nothing changed, if its schema is newer. Of servers
// that start together, one does the work and the others wait.
absl::Status Migrate(sql::Database& database,
                     absl::Span<const absl::string_view> migrations);
absl::Status Migrate(sql::Transaction& txn,
                     absl::Span<const absl::string_view> migrations);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_SCHEMA_H_
