#include "client/cache/directory_sink.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace modcast {

absl::Status DirectorySink::Begin(const Listing& listing) {
  listing_ = &listing;
  for (const auto& [name, node] : listing) {
    if (node.is_file()) continue;
    const fs::path path = placement_.PathOf(name);
    const int result = node.is_symlink()
                           ? symlink(node.target.c_str(), path.c_str())
                           : mkdir(path.c_str(), 0777);
    if (result == 0) continue;
    // Nothing may be written through another tree's symlink.
    struct stat existing;
    if (errno != EEXIST || lstat(path.c_str(), &existing) != 0 ||
        S_ISDIR(existing.st_mode) != node.is_directory()) {
      return FileError("create", path);
    }
  }
  return absl::OkStatus();
}

absl::Status DirectorySink::Write(size_t index, uint64_t offset,
                                  absl::string_view bytes) {
  const auto& [name, node] = (*listing_)[index];
  if (offset == 0) {
    fs::path path = placement_.PathOf(name);
    const mode_t mode =
        node.kind == Node::Kind::kExecutable ? mode_ | 0111 : mode_;
    const int fd =
        open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno != EEXIST) return FileError("create", path);
    file_ = File(fd, std::move(path));
  }
  if (file_.is_open()) RETURN_IF_ERROR(file_.Write(bytes));
  if (offset + bytes.size() == node.size) file_ = File();
  return absl::OkStatus();
}

absl::Status DirectorySink::Link(size_t index, const fs::path& copy) {
  const fs::path path = placement_.PathOf((*listing_)[index].path);
  if (link(copy.c_str(), path.c_str()) == 0 || errno == EEXIST) {
    return absl::OkStatus();
  }
  return FileError("link", path);
}

}  // namespace modcast
