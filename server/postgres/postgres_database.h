#ifndef MODCAST_SERVER_POSTGRES_POSTGRES_DATABASE_H_
#define MODCAST_SERVER_POSTGRES_POSTGRES_DATABASE_H_

#include <functional>
#include <memory>
#include <string>

#include "server/sql/sql.h"

namespace modcast::sql {

struct PostgresOptions {
  std::string url;
  // Does Snapshot(), for which PostgreSQL has nothing of its own.
  std::function<absl::StatusOr<File>(Database&)> snapshot;
  // Is told, on any thread, why the database is away, and OK when it is back.
  std::function<void(const absl::Status&)> on_change = [](const auto&) {};
};

// Fails unless the primary can be reached now.
absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(PostgresOptions options);

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_POSTGRES_POSTGRES_DATABASE_H_
