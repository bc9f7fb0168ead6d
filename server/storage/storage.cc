#include "server/storage/storage.h"

#include <optional>
#include <utility>

#include "base/environment.h"
#include "base/text.h"
#include "release/local_server.h"
#include "server/log/log.h"
#include "server/postgres/postgres_database.h"
#include "server/sqlite/sqlite_database.h"
#include "server/storage/copy.h"

namespace modcast {
namespace {

constexpr char kSqliteFile[] = "modcast.db";
constexpr char kLockFile[] = "lock";
constexpr char kPostgresMarker[] = "uses-postgresql";

absl::StatusOr<fs::path> DataDirectory(const StorageOptions& options) {
  if (!options.data_directory.empty()) {
    return fs::absolute(options.data_directory);
  }
  if (auto directory = DefaultDataDirectory(CurrentEnvironment())) {
    return *std::move(directory);
  }
  return Invalid("HOME is not set; name a data directory with --data");
}

// The lock lasts as long as the result. Nothing if another has it.
absl::StatusOr<std::optional<File>> TryLock(const fs::path& directory) {
  ASSIGN_OR_RETURN(File lock,
                   File::Open(directory / kLockFile, O_RDWR | O_CREAT, 0600));
  ASSIGN_OR_RETURN(const bool locked, lock.TryLock());
  if (!locked) return std::nullopt;
  return lock;
}

// Creates the directory too.
absl::StatusOr<File> LockDataDirectory(const fs::path& directory) {
  RETURN_IF_ERROR(MakeDirectories(directory, 0700));
  ASSIGN_OR_RETURN(std::optional<File> lock, TryLock(directory));
  if (lock) return *std::move(lock);
  return FailedPrecondition(
      "the data directory ", directory.string(),
      " is in use by another modcast-server; stop it, or choose another with "
      "--data");
}

void LogDatabaseState(const absl::Status& status) {
  if (status.ok()) return LogInfo("the database is back");
  LogError(status.message());
}

absl::StatusOr<std::unique_ptr<sql::Database>> OpenDatabase(
    const StorageOptions& options, const fs::path& directory) {
  if (options.database.empty()) {
    const fs::path file = directory / kSqliteFile;
    return Annotate(sql::OpenSqlite(file), file.string());
  }
  return sql::OpenPostgres({.url = std::string(Trim(options.database)),
                            .snapshot =
                                [directory](sql::Database& database) {
                                  return CopyToSqliteFile(database, directory);
                                },
                            .on_change = LogDatabaseState});
}

absl::Status ProvideAdminToken(Tokens& tokens, const StorageOptions& options,
                               const fs::path& directory) {
  const fs::path file = directory / kAdminTokenFile;
  // A file that is there already may be the only key to another store.
  bool spare_file = !options.reset_admin_token && Exists(file);
  const auto keep = [&](const std::string& secret) -> absl::Status {
    if (spare_file && !options.database.empty() &&
        Exists(directory / kSqliteFile)) {
      return FailedPrecondition(
          "the database is empty, but ", directory.string(),
          " holds a store; copy that with --copy-from, or start a new one "
          "with another --data");
    }
    if (std::exchange(spare_file, false)) {
      RETURN_IF_ERROR(Rename(file, file.string() + ".old"));
    }
    return ReplaceFile(file, secret + "\n", {.mode = 0600, .sync = true});
  };
  ASSIGN_OR_RETURN(const bool created,
                   tokens.ProvideAdmin(options.reset_admin_token, keep));
  if (created) LogInfo("wrote the admin token to " + file.string());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Storage> OpenStorage(const StorageOptions& options) {
  ASSIGN_OR_RETURN(const fs::path directory, DataDirectory(options));
  if (options.database.empty() && IsOnNetworkFileSystem(directory)) {
    return Invalid(directory.string(),
                   " is on a network file system, where SQLite is not safe; "
                   "name a local directory with --data");
  }
  ASSIGN_OR_RETURN(File lock, LockDataDirectory(directory));
  // A store that was left behind would serve old releases to the same tokens.
  const fs::path marker = directory / kPostgresMarker;
  if (options.database.empty() && Exists(marker)) {
    return FailedPrecondition(
        directory.string(),
        " was last used with --database; pass that, or delete ",
        marker.string(), " to serve from SQLite");
  }
  ASSIGN_OR_RETURN(auto database, OpenDatabase(options, directory));
  ASSIGN_OR_RETURN(auto store, Store::Open(std::move(database)));
  RETURN_IF_ERROR(ProvideAdminToken(store->tokens(), options, directory));
  if (!options.database.empty() && !Exists(marker)) {
    RETURN_IF_ERROR(ReplaceFile(marker, "", {.sync = true}));
  }
  return Storage{directory, std::move(lock), std::move(store)};
}

absl::Status CopyStorage(const StorageOptions& options) {
  if (options.database.empty()) return Invalid("--copy-from needs --database");
  fs::path named = options.copy_from;
  if (IsDirectory(named)) named /= kSqliteFile;
  std::error_code error;
  const fs::path file = fs::canonical(named, error);
  if (error) return FileError("copy a store from", named, error);
  // What a server acknowledged after the snapshot would be left behind.
  const fs::path directory = file.parent_path();
  std::optional<File> lock;
  if (file.filename() == kSqliteFile && Exists(directory / kLockFile)) {
    ASSIGN_OR_RETURN(lock, TryLock(directory));
    if (!lock) {
      return FailedPrecondition(
          directory.string() + " is in use by a modcast-server; stop it first");
    }
  }
  ASSIGN_OR_RETURN(const auto target, OpenDatabase(options, directory));
  RETURN_IF_ERROR(CopyFromSqliteFile(
      file, *target, [](const std::string& table, int64_t rows) {
        LogInfo("verified", {{"table", table}, {"rows", absl::StrCat(rows)}});
      }));
  LogInfo("copied " + file.string() + "; its tokens work as before");
  return absl::OkStatus();
}

}  // namespace modcast
