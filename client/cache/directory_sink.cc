#include "client/cache/directory_sink.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <ranges>

#include "base/threads.h"

namespace modcast {

absl::Status DirectorySink::Begin(const Listing& listing) {
  listing_ = &listing;
  std::map<ptrdiff_t, std::vector<const ListedNode*>> by_depth;
  for (const ListedNode& item : listing) {
    if (!item.node.is_file())
      by_depth[std::ranges::count(item.path, '/')].push_back(&item);
  }
  for (const auto& level : std::views::values(by_depth)) {
    RETURN_IF_ERROR(ForEachFile(level.size(), [&](size_t i) {
      return MakeDirectoryOrLink(*level[i]);
    }));
  }
  return absl::OkStatus();
}

absl::Status DirectorySink::MakeDirectoryOrLink(const ListedNode& item) const {
  const auto& [name, node] = item;
  const fs::path path = placement_.PathOf(name);
  const int result = node.is_symlink()
                         ? symlink(node.target.c_str(), path.c_str())
                         : mkdir(path.c_str(), 0777);
  if (result == 0) return absl::OkStatus();
  // Nothing may be written through another tree's symlink.
  struct stat existing;
  if (errno != EEXIST || lstat(path.c_str(), &existing) != 0 ||
      S_ISDIR(existing.st_mode) != node.is_directory()) {
    return FileError("create", path);
  }
  return absl::OkStatus();
}

absl::StatusOr<File> DirectorySink::Create(size_t index) const {
  const auto& [name, node] = (*listing_)[index];
  fs::path path = placement_.PathOf(name);
  const mode_t mode = node.kind == Node::Kind::kExecutable ? 0777 : 0666;
  const int fd =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (fd < 0 && errno != EEXIST) return FileError("create", path);
  return File(fd, std::move(path));
}

void DirectorySink::Discard(size_t index) const {
  unlink(placement_.PathOf((*listing_)[index].path).c_str());
}

absl::Status DirectorySink::Write(size_t index, uint64_t offset,
                                  absl::string_view bytes) {
  const uint64_t size = (*listing_)[index].node.size;
  if (bytes.size() == size) {
    unwritten_.emplace_back(index, bytes);
    return absl::OkStatus();
  }
  if (offset == 0) {
    ASSIGN_OR_RETURN(file_, Create(index));
  }
  if (file_.is_open()) RETURN_IF_ERROR(file_.Write(bytes));
  if (offset + bytes.size() == size) file_ = File();
  return absl::OkStatus();
}

absl::Status DirectorySink::Flush() {
  const auto files = std::exchange(unwritten_, {});
  return ForEachFile(files.size(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(const File file, Create(files[i].first));
    return file.is_open() ? file.Write(files[i].second) : absl::OkStatus();
  });
}

absl::Status DirectorySink::Link(size_t index, const fs::path& copy) {
  const fs::path path = placement_.PathOf((*listing_)[index].path);
  if (link(copy.c_str(), path.c_str()) == 0 || errno == EEXIST) {
    return absl::OkStatus();
  }
  return FileError("link", path);
}

}  // namespace modcast
