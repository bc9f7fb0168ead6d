#ifndef MODCAST_SERVER_SQLITE_SQLITE_DATABASE_H_
#define MODCAST_SERVER_SQLITE_SQLITE_DATABASE_H_

#include <memory>

#include "base/file.h"
#include "server/sql/sql.h"

namespace modcast::sql {

// Opens the database at `path`, and creates it if need be. The caller must see
// to it that no other process writes to it.
absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const fs::path& path);

// The same for a scratch file, which has no write-ahead log and is not synced.
absl::StatusOr<std::unique_ptr<Database>> OpenSqliteToFill(
    const fs::path& path);

// The result cannot write. If the file is no database, its first read fails.
std::unique_ptr<Database> OpenSqliteToRead(const fs::path& path);

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_SQLITE_SQLITE_DATABASE_H_
