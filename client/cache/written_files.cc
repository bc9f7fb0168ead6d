#include "client/cache/written_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"

namespace modcast {
namespace {

// The fraction of a second in the time of a generated file.
constexpr int64_t kGeneratedStamp = 123'456'789;

fs::path StateLink(const fs::path& prefix) {
  return prefix / kBookkeeping / "state";
}

// Links to the same place in the layer or in the interpreter's own prefix, and
// those that make a view a virtual environment.
bool IsOwnLink(const fs::path& link, const std::string& relative) {
  std::error_code ignored;
  const std::string target = fs::read_symlink(link, ignored);
  return target.ends_with("/" + relative) ||
         absl::StrContains(target, kBookkeeping) ||
         (relative.starts_with("bin/") && IsPythonName(relative.substr(4))) ||
         relative == "lib64" || relative == "lib/python";
}

}  // namespace

absl::Status WrittenFiles::SetStateDirectory(const fs::path& prefix,
                                             const fs::path& state) {
  return ReplaceSymlinkIfDifferent(StateLink(prefix), state);
}

WrittenFiles::WrittenFiles(const CacheLayout& layout, fs::path prefix)
    : prefix_(std::move(prefix)) {
  std::error_code absent;
  const fs::path state = fs::read_symlink(StateLink(prefix_), absent);
  is_read_only_ = static_cast<bool>(absent);
  destination_ = (absent ? layout.spare_state() : state) / "written";
}

bool WrittenFiles::IsWritten(const fs::path& path) {
  struct stat info;
  if (lstat(path.c_str(), &info) != 0) return false;
  if (S_ISLNK(info.st_mode)) {
    if (is_read_only_ || IsOwnLink(path, path.lexically_relative(prefix_)))
      return false;
  } else if (!S_ISREG(info.st_mode) || IsGenerated(path) ||
             (is_read_only_ && (info.st_mode & S_IWUSR) == 0) ||
             (path.extension() == ".pyc" &&
              path.parent_path().filename() == "__pycache__")) {
    return false;
  }
  if (!served_) served_.emplace(prefix_);
  return !served_->Has(path);
}

absl::Status WrittenFiles::SaveFile(const fs::path& path) {
  const fs::path wanted =
      destination_ / prefix_.filename() / path.lexically_relative(prefix_);
  RETURN_IF_ERROR(MakeDirectories(wanted.parent_path(), 0700));
  fs::path copy = wanted;
  for (int n = 1; TimeOf(copy) != absl::InfinitePast(); ++n) {
    copy = absl::StrCat(wanted.native(), ".", n);
  }
  // With a link, what a running program still writes is saved too.
  if (link(path.c_str(), copy.c_str()) != 0) {
    std::error_code error;
    fs::copy(path, copy, fs::copy_options::copy_symlinks, error);
    if (error) return FileError("save", path, error);
  }
  // The original is about to go, and a power cut must not take both.
  for (const fs::path& each : {copy, copy.parent_path()}) {
    if (const auto file = File::Open(each, O_RDONLY | O_NOFOLLOW); file.ok()) {
      RETURN_IF_ERROR(file->Sync());
    }
  }
  if (count_++ == 0) {
    std::cerr << absl::Now() << " files that a program wrote are saved in "
              << (destination_ / prefix_.filename()).string() << "\n";
  }
  return absl::OkStatus();
}

absl::Status WrittenFiles::Save(const fs::path& path) {
  if (!IsRealDirectory(path)) {
    return IsWritten(path) ? SaveFile(path) : absl::OkStatus();
  }
  if (path == prefix_ / kBookkeeping) return absl::OkStatus();
  // A program may have made it read-only, and it is about to be emptied.
  chmod(path.c_str(), 0755);
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(path));
  for (const fs::path& entry : entries) RETURN_IF_ERROR(Save(entry));
  return absl::OkStatus();
}

absl::Status WrittenFiles::CarryOver(const fs::path& path,
                                     const fs::path& staged) {
  struct stat old;
  struct stat fresh;
  if (lstat(path.c_str(), &old) != 0) return absl::OkStatus();
  const bool is_added = lstat(staged.c_str(), &fresh) != 0;
  if (!S_ISDIR(old.st_mode) || (!is_added && !S_ISDIR(fresh.st_mode))) {
    if (is_added ? link(path.c_str(), staged.c_str()) == 0
                 : old.st_ino == fresh.st_ino) {
      return absl::OkStatus();
    }
    return Save(path);
  }
  RETURN_IF_ERROR(MakeDirectories(staged));
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(path));
  for (const fs::path& entry : entries) {
    RETURN_IF_ERROR(CarryOver(entry, staged / entry.filename()));
  }
  return absl::OkStatus();
}

bool IsGenerated(const fs::path& path) {
  return absl::ToTimespec(TimeOf(path)).tv_nsec == kGeneratedStamp;
}

absl::Status WriteGenerated(WrittenFiles& written, const fs::path& path,
                            absl::string_view content, mode_t mode) {
  if (std::error_code absent; fs::file_size(path, absent) == content.size() &&
                              ReadFile(path).value_or("") == content) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(written.Save(path));
  const auto write = [&](const File& file) -> absl::Status {
    RETURN_IF_ERROR(file.Write(content));
    const timespec stamp{absl::ToTimeT(absl::Now()) - 1, kGeneratedStamp};
    futimens(file.fd(), std::array{stamp, stamp}.data());
    return absl::OkStatus();
  };
  return ReplaceFileWith(path, write, {.mode = mode});
}

}  // namespace modcast
