#include "base/file.h"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/random/random.h"

namespace modcast {
namespace {

// Repeats `step`, which is told how much is done, until `size` bytes moved.
absl::Status Transfer(absl::string_view action, const fs::path& name,
                      size_t size, absl::FunctionRef<ssize_t(size_t)> step) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = TEMP_FAILURE_RETRY(step(done));
    if (moved < 0) return FileError(action, name);
    if (moved == 0) {
      return DataLoss(name.string(), " ended early");
    }
    done += moved;
  }
  return absl::OkStatus();
}

// A file is lost with any directory above it that is new and not yet synced.
absl::Status SyncParents(const fs::path& path) {
  fs::path directory = "." / path.parent_path();
  ASSIGN_OR_RETURN(const File nearest, File::Open(directory, O_RDONLY));
  RETURN_IF_ERROR(nearest.Sync());
  struct stat below;
  struct stat above;
  // This ends at the file system's root, or at one that this user cannot read
  // and so has not made.
  while (stat(directory.c_str(), &below) == 0 &&
         stat((directory /= "..").c_str(), &above) == 0 &&
         above.st_dev == below.st_dev && above.st_ino != below.st_ino) {
    const absl::StatusOr<File> parent = File::Open(directory, O_RDONLY);
    if (!parent.ok()) break;
    RETURN_IF_ERROR(parent->Sync());
  }
  return absl::OkStatus();
}

// A ScopedDirectory is locked while it is in use. So one that is not locked was
// left by a process that was killed. The result is not open if the directory is
// another's, or has just been removed.
File LockScratch(const fs::path& path) {
  absl::StatusOr<File> lock =
      File::Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat info;
  if (!lock.ok() || !lock->TryLock().value_or(false) ||
      lstat(path.c_str(), &info) != 0 || info.st_uid != geteuid()) {
    return {};
  }
  return *std::move(lock);
}

}  // namespace

absl::Status FileError(absl::string_view action, const fs::path& path,
                       std::error_code error) {
  const bool full = error.value() == ENOSPC || error.value() == EDQUOT;
  return {
      error == std::errc::no_such_file_or_directory
          ? absl::StatusCode::kNotFound
          : absl::StatusCode::kInternal,
      absl::StrCat("cannot ", action, " ", path.string(), ": ", error.message(),
                   full ? "; make room on that disk" : "")};
}

absl::Status FileError(absl::string_view action, const fs::path& path) {
  return FileError(action, path, {errno, std::generic_category()});
}

File& File::operator=(File&& other) noexcept {
  if (fd_ >= 0) close(fd_);
  fd_ = std::exchange(other.fd_, -1);
  name_ = std::move(other.name_);
  return *this;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<File> File::Open(const fs::path& path, int flags, mode_t mode) {
  const int fd = open(path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return FileError("open", path);
  return File(fd, path);
}

absl::Status File::Write(absl::string_view bytes) const {
  return Transfer("write", name_, bytes.size(), [&](size_t done) {
    return write(fd_, bytes.data() + done, bytes.size() - done);
  });
}

absl::Status File::WriteAt(uint64_t offset, absl::string_view bytes) const {
  return Transfer("write", name_, bytes.size(), [&](size_t done) {
    return pwrite(fd_, bytes.data() + done, bytes.size() - done,
                  static_cast<off_t>(offset + done));
  });
}

absl::StatusOr<std::string> File::Read(size_t size) const {
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(Transfer("read", name_, size, [&](size_t done) {
    return read(fd_, bytes.data() + done, size - done);
  }));
  return bytes;
}

absl::StatusOr<std::string> File::ReadAt(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(Transfer("read", name_, size, [&](size_t done) {
    return pread(fd_, bytes.data() + done, size - done,
                 static_cast<off_t>(offset + done));
  }));
  return bytes;
}

absl::StatusOr<std::string> File::ReadToEnd() const {
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  while (true) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(read(fd_, buffer.data(), buffer.size()));
    if (size < 0) return FileError("read", name_);
    if (size == 0) return bytes;
    bytes.append(buffer.data(), size);
  }
}

absl::Status File::ReadPieces(
    uint64_t offset, uint64_t size,
    absl::FunctionRef<absl::Status(absl::string_view)> consume) const {
  constexpr uint64_t kPieceSize = 1 << 17;
  for (uint64_t done = 0; done < size; done += kPieceSize) {
    ASSIGN_OR_RETURN(const std::string piece,
                     ReadAt(offset + done, std::min(kPieceSize, size - done)));
    RETURN_IF_ERROR(consume(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> File::Size() const {
  struct stat info;
  if (fstat(fd_, &info) != 0) return FileError("inspect", name_);
  return info.st_size;
}

absl::Status File::Sync() const {
  return fsync(fd_) == 0 ? absl::OkStatus() : FileError("sync", name_);
}

absl::StatusOr<bool> File::TryLock() const {
  if (flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return FileError("lock", name_);
}

absl::Status File::Lock() const {
  if (TEMP_FAILURE_RETRY(flock(fd_, LOCK_EX)) == 0) return absl::OkStatus();
  return FileError("lock", name_);
}

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  return file.ReadToEnd();
}

fs::path TemporarySibling(const fs::path& path) {
  thread_local absl::InsecureBitGen random;
  return path.parent_path() /
         absl::StrCat(".tmp-", absl::Hex(absl::Uniform<uint64_t>(random)));
}

absl::Status ReplaceFile(const fs::path& path, absl::string_view content,
                         ReplaceOptions options) {
  return ReplaceFileWith(
      path, [&](const File& file) { return file.Write(content); }, options);
}

absl::Status ReplaceFileWith(const fs::path& path,
                             absl::FunctionRef<absl::Status(const File&)> write,
                             ReplaceOptions options) {
  const fs::path temporary = TemporarySibling(path);
  ASSIGN_OR_RETURN(
      const File file,
      File::Open(temporary, O_WRONLY | O_CREAT | O_EXCL, options.mode));
  absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  RETURN_IF_ERROR(write(file));
  if (options.sync) RETURN_IF_ERROR(file.Sync());
  RETURN_IF_ERROR(Rename(temporary, path));
  std::move(remove).Cancel();
  return options.sync ? SyncParents(path) : absl::OkStatus();
}

absl::Status ReplaceFileIfDifferent(const fs::path& path,
                                    absl::string_view content,
                                    ReplaceOptions options) {
  const absl::StatusOr<std::string> old = ReadFile(path);
  return old.ok() && *old == content ? absl::OkStatus()
                                     : ReplaceFile(path, content, options);
}

absl::Status ReplaceSymlink(const fs::path& path, const fs::path& target) {
  const fs::path temporary = TemporarySibling(path);
  if (symlink(target.c_str(), temporary.c_str()) != 0) {
    return FileError("create", path);
  }
  absl::Status status = Rename(temporary, path);
  if (!status.ok()) unlink(temporary.c_str());
  return status;
}

absl::Status ReplaceSymlinkIfDifferent(const fs::path& path,
                                       const fs::path& target) {
  std::error_code absent;
  if (symlink(target.c_str(), path.c_str()) == 0 ||
      fs::read_symlink(path, absent) == target) {
    return absl::OkStatus();
  }
  return ReplaceSymlink(path, target);
}

bool IsRealDirectory(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(fs::symlink_status(path, absent));
}

absl::Time TimeOf(const fs::path& path) {
  struct stat info;
  return lstat(path.c_str(), &info) == 0 ? absl::TimeFromTimespec(info.st_mtim)
                                         : absl::InfinitePast();
}

absl::Status TouchFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_WRONLY | O_CREAT));
  return futimens(file.fd(), nullptr) == 0 ? absl::OkStatus()
                                           : FileError("touch", path);
}

absl::Status RenameOver(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  // With nothing at `to`, the exchange would hide why that failed.
  const absl::Status failure = FileError("create", to);
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(),
                   RENAME_EXCHANGE) == 0
             ? absl::OkStatus()
             : failure;
}

absl::Status MakeDirectories(const fs::path& path, mode_t mode) {
  const auto make = [&] {
    return mkdir(path.c_str(), mode) == 0 ||
           (errno == EEXIST && IsDirectory(path));
  };
  if (make()) return absl::OkStatus();
  if (errno == ENOENT && path.has_parent_path()) {
    RETURN_IF_ERROR(MakeDirectories(path.parent_path()));
    if (make()) return absl::OkStatus();
  }
  return FileError("create the directory", path);
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                               : FileError("create", to);
}

absl::StatusOr<std::vector<fs::directory_entry>> ListDirectory(
    const fs::path& path) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(path, error);
       !error && it != fs::directory_iterator(); it.increment(error)) {
    entries.push_back(*it);
  }
  if (error) return FileError("list", path, error);
  std::ranges::sort(entries, {}, [](const auto& entry) -> const std::string& {
    return entry.path().native();
  });
  return entries;
}

std::vector<fs::directory_entry> EntriesOf(const fs::path& path) {
  return ListDirectory(path).value_or(std::vector<fs::directory_entry>());
}

absl::Status RemoveFile(const fs::path& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return FileError("remove", path);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsDirectory(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsOnNetworkFileSystem(const fs::path& path) {
  struct statfs info;
  if (statfs(path.c_str(), &info) != 0) {
    return path.has_relative_path() &&
           IsOnNetworkFileSystem(path.parent_path());
  }
  // Lustre, GPFS and BeeGFS are not in the kernel's headers.
  constexpr uint32_t kLustre = 0x0bd00bd0;
  constexpr uint32_t kGpfs = 0x47504653;
  constexpr uint32_t kBeeGfs = 0x19830326;
  constexpr auto kTypes = std::to_array<uint32_t>(
      {NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, SMB2_SUPER_MAGIC, CIFS_SUPER_MAGIC,
       AFS_SUPER_MAGIC, AFS_FS_MAGIC, CEPH_SUPER_MAGIC, kLustre, kGpfs,
       kBeeGfs});
  return std::ranges::count(kTypes, static_cast<uint32_t>(info.f_type)) > 0;
}

absl::StatusOr<ScopedDirectory> ScopedDirectory::CreateIn(
    const fs::path& parent) {
  const std::string prefix =
      absl::StrCat(".tmp-", program_invocation_short_name, "-scratch-");
  // Another host's locks cannot be seen.
  const bool is_local = !IsOnNetworkFileSystem(parent);
  if (const auto entries = ListDirectory(parent); is_local && entries.ok()) {
    for (const fs::path& path : *entries) {
      if (!path.filename().native().starts_with(prefix)) continue;
      if (File lock = LockScratch(path); lock.is_open()) {
        const ScopedDirectory abandoned(path, std::move(lock));
      }
    }
  }
  // Until it is locked, another process may take a new one for abandoned.
  constexpr int kAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    std::string path = parent / (prefix + "XXXXXX");
    if (mkdtemp(path.data()) == nullptr) {
      return FileError("create a directory in", parent);
    }
    // If locks do not work here, then nobody can take it either.
    File lock = is_local ? LockScratch(path) : File();
    if (!is_local || lock.is_open() || attempt == kAttempts) {
      return ScopedDirectory(path, std::move(lock));
    }
    rmdir(path.c_str());
  }
}

absl::StatusOr<ScopedDirectory> ScopedDirectory::Create() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) return FileError("use", "$TMPDIR", error);
  return CreateIn(parent);
}

ScopedDirectory::~ScopedDirectory() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace modcast
