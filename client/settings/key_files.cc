#include "client/settings/key_files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>

namespace modcast {
namespace {

absl::StatusOr<std::string> ReadKeyText(const fs::path& path) {
  constexpr size_t kMaxSize = 1 << 20;
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  std::string text;
  for (std::array<char, 4096> piece; text.size() <= kMaxSize;) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(read(file.fd(), piece.data(), piece.size()));
    if (size < 0) return FileError("read", path);
    if (size == 0) return text;
    text.append(piece.data(), size);
  }
  return Invalid(path.string(), " has over 1 MiB, too much for keys");
}

absl::StatusOr<Trust> ReadTrust(const fs::path& path) {
  // The agent reads it, for each process.
  if (std::error_code ignored;
      Exists(path) && !fs::is_regular_file(path, ignored)) {
    return Invalid(path.string(), " is not a regular file");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadKeyText(path));
  return Annotate(ParseTrust(text), path.string());
}

absl::Status CreateFile(const fs::path& path, absl::string_view text,
                        mode_t mode) {
  if (std::error_code ignored; fs::exists(fs::symlink_status(path, ignored))) {
    return absl::AlreadyExistsError(
        path.string() + " exists, and no key is overwritten; name a new file");
  }
  ASSIGN_OR_RETURN(const File file,
                   File::Open(path, O_WRONLY | O_CREAT | O_EXCL, mode));
  absl::Status status = file.Write(text);
  status.Update(file.Sync());
  if (!status.ok()) unlink(path.c_str());
  return status;
}

}  // namespace

absl::StatusOr<Trust> ReadTrustFile(const fs::path& path) {
  absl::StatusOr<Trust> trust = ReadTrust(path);
  if (trust.ok()) return trust;
  return PermissionDenied("the trust file: ", trust.status().message());
}

absl::StatusOr<SecretKey> ReadSecretKey(const fs::path& path) {
  // The name is left out of this error, as it may be the key itself.
  if (!Exists(path)) {
    return NotFound(
        "--sign names no file; give it one that 'modcast keygen' wrote");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadKeyText(path));
  return Annotate(SecretKey::Parse(text), path.string());
}

absl::Status WriteKeyFiles(const SecretKey& key, const fs::path& secret_file,
                           const fs::path& public_file) {
  RETURN_IF_ERROR(CreateFile(secret_file, key.FileText(), 0600));
  if (absl::Status status = CreateFile(
          public_file, key.public_key().Line(secret_file.filename().string()),
          0644);
      !status.ok()) {
    unlink(secret_file.c_str());
    return status;
  }
  ASSIGN_OR_RETURN(const File directory,
                   File::Open("." / secret_file.parent_path(), O_RDONLY));
  return directory.Sync();
}

}  // namespace modcast
