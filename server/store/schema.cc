#include "server/store/schema.h"

namespace modcast {

absl::Span<const absl::string_view> Migrations() {
  static constexpr absl::string_view kScripts[] = {
#include "server/store/migrations.inc"
  };
  return kScripts;
}

absl::Status Migrate(sql::Transaction& txn,
                     absl::Span<const absl::string_view> migrations) {
  RETURN_IF_ERROR(txn.LockSchema());
  RETURN_IF_ERROR(txn.ExecuteScript(
      "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)"));
  ASSIGN_OR_RETURN(
      const auto found,
      txn.QueryInteger("SELECT coalesce(max(version), 0) FROM migrations", {}));
  const int64_t known = std::ssize(migrations);
  int64_t version = found.value_or(0);
  if (version > known) {
    return FailedPrecondition("the database has schema version ", version,
                              ", but this server knows", " only ", known,
                              "; upgrade modcast-server");
  }
  while (version < known) {
    RETURN_IF_ERROR(txn.ExecuteScript(std::string(migrations[version++])));
    RETURN_IF_ERROR(
        txn.Execute("INSERT INTO migrations (version) VALUES ($1)", {version}));
  }
  return absl::OkStatus();
}

absl::Status Migrate(sql::Database& database,
                     absl::Span<const absl::string_view> migrations) {
  return database.Write(
      [&](sql::Transaction& txn) { return Migrate(txn, migrations); });
}

}  // namespace modcast
