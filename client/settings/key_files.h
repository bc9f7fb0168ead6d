#ifndef MODCAST_CLIENT_SETTINGS_KEY_FILES_H_
#define MODCAST_CLIENT_SETTINGS_KEY_FILES_H_

#include "base/file.h"
#include "release/signature.h"

namespace modcast {

// Every failure is PermissionDenied: with no keys to go by, nothing may run.
absl::StatusOr<Trust> ReadTrustFile(const fs::path& path);

// The file may be a pipe, so that the key need not be on disk.
absl::StatusOr<SecretKey> ReadSecretKey(const fs::path& path);

// Writes `secret_file`, which only its owner can read, and `public_file`: both,
// and synced, or neither. AlreadyExists if anything has either name.
absl::Status WriteKeyFiles(const SecretKey& key, const fs::path& secret_file,
                           const fs::path& public_file);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SETTINGS_KEY_FILES_H_
