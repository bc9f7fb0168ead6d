#ifndef MODCAST_SERVER_STORAGE_STORAGE_H_
#define MODCAST_SERVER_STORAGE_STORAGE_H_

#include <memory>
#include <string>

#include "base/file.h"
#include "server/store/store.h"

namespace modcast {

// The flags of modcast-server that say where it keeps things.
struct StorageOptions {
  std::string data_directory;  // Empty for the default.
  std::string database;        // A PostgreSQL URL. Empty for SQLite.
  std::string copy_from;
  bool reset_admin_token = false;
};

// A server's data directory, which is its own while this lives, and its store.
struct Storage {
  fs::path directory;
  File lock;
  std::unique_ptr<Store> store;
};

// Creates what is missing, the admin token included.
absl::StatusOr<Storage> OpenStorage(const StorageOptions& options);

// Copies the SQLite store at `options.copy_from` into `options.database`.
absl::Status CopyStorage(const StorageOptions& options);

}  // namespace modcast

#endif  // MODCAST_SERVER_STORAGE_STORAGE_H_
