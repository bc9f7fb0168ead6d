#ifndef MODCAST_SERVER_STORAGE_COPY_H_
#define MODCAST_SERVER_STORAGE_COPY_H_

// Copies a whole store between SQLite and another database. The copy is of one
// snapshot, takes bounded memory, and is read back and compared before it is
// committed: it is made whole, or not at all.

#include <cstdint>
#include <string>

#include "base/file.h"
#include "server/sql/sql.h"

namespace modcast {

// Is told of each table once it has been copied and verified.
using CopyProgress =
    absl::FunctionRef<void(const std::string& table, int64_t rows)>;

// Leaves `file` as it is. FailedPrecondition if `target` holds anything.
absl::Status CopyFromSqliteFile(const fs::path& file, sql::Database& target,
                                CopyProgress progress);

// The result has no name, and takes its space in `directory`.
absl::StatusOr<File> CopyToSqliteFile(sql::Database& source,
                                      const fs::path& directory);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORAGE_COPY_H_
