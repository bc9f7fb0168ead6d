#include "server/storage.h"

#include <utility>

#include "base/environment.h"
#include "proto/transport.h"
#include "server/log.h"
#include "server/store/sqlite_database.h"

namespace modcast {
namespace {

absl::StatusOr<fs::path> DataDirectory(const StorageOptions& options) {
  if (!options.data_directory.empty()) {
    return fs::absolute(options.data_directory);
  }
  if (auto directory = DefaultDataDirectory(CurrentEnvironment())) {
    return *std::move(directory);
  }
  return Invalid("HOME is not set; name a data directory with --data");
}

// Creates the directory. The lock lasts as long as the result.
absl::StatusOr<File> LockDataDirectory(const fs::path& directory) {
  if (IsOnNetworkFileSystem(directory)) {
    return Invalid(directory.string(),
                   " is on a network file system, where SQLite is not safe; "
                   "name a local directory with --data");
  }
  RETURN_IF_ERROR(MakeDirectories(directory, 0700));
  ASSIGN_OR_RETURN(File lock,
                   File::Open(directory / "lock", O_RDWR | O_CREAT, 0600));
  ASSIGN_OR_RETURN(const bool locked, lock.TryLock());
  if (locked) return lock;
  return absl::FailedPreconditionError(absl::StrCat(
      "the data directory ", directory.string(),
      " is in use by another modcast-server; stop it, or choose another with "
      "--data"));
}

absl::Status ProvideAdminToken(Tokens& tokens, const fs::path& file,
                               bool reset) {
  ASSIGN_OR_RETURN(const std::vector<Identity> existing, tokens.List());
  if (!existing.empty() && !reset) return absl::OkStatus();
  // The file comes first: a crash between the two must not lose the secret.
  const std::string secret = Tokens::NewSecret();
  RETURN_IF_ERROR(
      ReplaceFile(file, secret + "\n", {.mode = 0600, .sync = true}));
  RETURN_IF_ERROR(tokens.Create({.name = "admin", .role = "admin"}, secret, {},
                                /*replace=*/true));
  LogInfo("wrote the admin token to " + file.string());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Storage> OpenStorage(const StorageOptions& options) {
  if (!options.database.empty()) return absl::UnimplementedError("--database");
  ASSIGN_OR_RETURN(const fs::path directory, DataDirectory(options));
  ASSIGN_OR_RETURN(File lock, LockDataDirectory(directory));
  const fs::path database_file = directory / "modcast.db";
  ASSIGN_OR_RETURN(auto database, Annotate(sql::OpenSqlite(database_file),
                                           database_file.string()));
  ASSIGN_OR_RETURN(auto store, Store::Open(std::move(database)));
  RETURN_IF_ERROR(ProvideAdminToken(
      store->tokens(), directory / kAdminTokenFile, options.reset_admin_token));
  return Storage{directory, std::move(lock), std::move(store)};
}

}  // namespace modcast
