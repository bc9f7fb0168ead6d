#ifndef MODCAST_BASE_FILE_H_
#define MODCAST_BASE_FILE_H_

#include <fcntl.h>
#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "base/status.h"

namespace modcast {

namespace fs = std::filesystem;

// "cannot ACTION PATH: reason". NotFound for a missing file and Internal for
// all else, so that a local fault is never taken for a peer's answer.
absl::Status FileError(absl::string_view action, const fs::path& path,
                       std::error_code error);
// The same, for the current `errno`.
absl::Status FileError(absl::string_view action, const fs::path& path);

// Owns a descriptor. The name is only for messages.
class File {
 public:
  File() = default;
  File(int fd, fs::path name) : fd_(fd), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  // open(2), always with O_CLOEXEC.
  static absl::StatusOr<File> Open(const fs::path& path, int flags,
                                   mode_t mode = 0644);

  int fd() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }

  absl::Status Write(absl::string_view bytes) const;
  absl::Status WriteAt(uint64_t offset, absl::string_view bytes) const;
  // Exactly `size` bytes, or DataLoss if the file ends first.
  absl::StatusOr<std::string> Read(size_t size) const;
  absl::StatusOr<std::string> ReadAt(uint64_t offset, size_t size) const;
  absl::StatusOr<std::string> ReadToEnd() const;
  // Hands `size` bytes from `offset` to `consume`, in pieces of bounded size.
  absl::Status ReadPieces(
      uint64_t offset, uint64_t size,
      absl::FunctionRef<absl::Status(absl::string_view)> consume) const;
  absl::StatusOr<uint64_t> Size() const;
  absl::Status Sync() const;
  // Takes an exclusive lock that lasts until every copy of the descriptor is
  // closed. False if someone else holds it.
  absl::StatusOr<bool> TryLock() const;
  // The same, but it waits.
  absl::Status Lock() const;

 private:
  int fd_ = -1;
  fs::path name_;
};

absl::StatusOr<std::string> ReadFile(const fs::path& path);

struct ReplaceOptions {
  mode_t mode = 0644;
  bool sync = false;  // Whether the new content must survive power loss.
};

// Readers see the old content or the new, never a part.
absl::Status ReplaceFile(const fs::path& path, absl::string_view content,
                         ReplaceOptions options = {});
// The same, with the content from `write`.
absl::Status ReplaceFileWith(const fs::path& path,
                             absl::FunctionRef<absl::Status(const File&)> write,
                             ReplaceOptions options = {});
// Leaves a file that has this content alone.
absl::Status ReplaceFileIfDifferent(const fs::path& path,
                                    absl::string_view content,
                                    ReplaceOptions options = {});
absl::Status ReplaceSymlink(const fs::path& path, const fs::path& target);
absl::Status ReplaceSymlinkIfDifferent(const fs::path& path,
                                       const fs::path& target);

// A path beside `path` that no other caller gets.
fs::path TemporarySibling(const fs::path& path);

// Creates `path` with `mode`, and its parents with the default mode.
absl::Status MakeDirectories(const fs::path& path, mode_t mode = 0755);
absl::Status Rename(const fs::path& from, const fs::path& to);
// The same, whatever is at `to`: that is left at `from`, or gone.
absl::Status RenameOver(const fs::path& from, const fs::path& to);
// OK if there is no such file.
absl::Status RemoveFile(const fs::path& path);

// Sorted by name.
absl::StatusOr<std::vector<fs::directory_entry>> ListDirectory(
    const fs::path& path);

// The same, but empty if it cannot be listed.
std::vector<fs::directory_entry> EntriesOf(const fs::path& path);

// These follow symlinks, and take any error for "no".
bool Exists(const fs::path& path);
bool IsDirectory(const fs::path& path);

// Whether it is a directory, and not a symlink to one.
bool IsRealDirectory(const fs::path& path);

// When a file, or a symlink itself, was last written; the infinite past if
// there is none.
absl::Time TimeOf(const fs::path& path);

// Gives a file the present time, and makes it if need be.
absl::Status TouchFile(const fs::path& path);

// Whether `path`, or its nearest parent that exists, is on NFS or the like.
bool IsOnNetworkFileSystem(const fs::path& path);

// A new directory that is removed, with all in it, when this goes away.
class ScopedDirectory {
 public:
  static absl::StatusOr<ScopedDirectory> CreateIn(const fs::path& parent);
  // In $TMPDIR.
  static absl::StatusOr<ScopedDirectory> Create();

  ScopedDirectory(ScopedDirectory&& other) noexcept
      : path_(std::exchange(other.path_, {})), lock_(std::move(other.lock_)) {}
  ~ScopedDirectory();

  const fs::path& path() const { return path_; }

 private:
  ScopedDirectory(fs::path path, File lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  fs::path path_;
  File lock_;
};

}  // namespace modcast

#endif  // MODCAST_BASE_FILE_H_
