#include "client/settings/cache_directory.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <vector>

namespace modcast {
namespace {

// Whether only this user can put things in the directory.
bool IsOwn(const struct stat& info) {
  return S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
         (info.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// With `shared`, or if others can write to `directory`, as they can to the
// volumes of containers, the cache is a private directory inside it.
absl::StatusOr<fs::path> Prepare(fs::path directory, bool shared = false) {
  if (IsOnNetworkFileSystem(directory)) {
    return Invalid(directory.string(), " is on a network file system");
  }
  RETURN_IF_ERROR(MakeDirectories(directory, 0700));
  struct stat info;
  if (shared || stat(directory.c_str(), &info) != 0 || !IsOwn(info)) {
    directory /= absl::StrCat("modcast-", geteuid());
    RETURN_IF_ERROR(MakeDirectories(directory, 0700));
    if (lstat(directory.c_str(), &info) != 0 || !IsOwn(info)) {
      return Invalid(directory.string(), " is open to another user");
    }
  }
  if (access(directory.c_str(), W_OK) != 0) {
    return FileError("write to", directory);
  }
  struct statvfs volume;
  if (statvfs(directory.c_str(), &volume) == 0 && volume.f_flag & ST_NOEXEC) {
    return Invalid(directory.string(),
                   " is mounted noexec, so extension modules could not load");
  }
  std::error_code error;
  fs::path real = fs::canonical(directory, error);
  if (error) return FileError("resolve", directory, error);
  return real;
}

absl::StatusOr<fs::path> PrepareDefault(const Environment& environment) {
  absl::Status first_failure;
  if (const auto base = XdgDirectory(environment, "XDG_CACHE_HOME", ".cache")) {
    absl::StatusOr<fs::path> directory = Prepare(*base / "modcast");
    if (directory.ok()) return directory;
    first_failure = directory.status();
  }
  const std::vector<fs::path> temporary = {Lookup(environment, "TMPDIR"),
                                           "/var/tmp", "/tmp", "/dev/shm"};
  for (const fs::path& parent : temporary) {
    if (!parent.is_absolute() || !IsDirectory(parent)) continue;
    absl::StatusOr<fs::path> directory = Prepare(parent, /*shared=*/true);
    if (directory.ok()) return directory;
    first_failure.Update(directory.status());
  }
  first_failure.Update(Invalid("there is no temporary directory"));
  return first_failure;
}

}  // namespace

absl::StatusOr<fs::path> ChooseCacheDirectory(const Settings& settings,
                                              const Environment& environment) {
  absl::StatusOr<fs::path> directory = settings.cache_directory.empty()
                                           ? PrepareDefault(environment)
                                           : Prepare(settings.cache_directory);
  if (directory.ok()) return directory;
  return FailedPrecondition(
      "no place for the cache: ", directory.status().message(),
      "; set MODCAST_CACHE_DIR to a local directory that you can write to");
}

}  // namespace modcast
