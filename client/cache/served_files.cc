#include "client/cache/served_files.h"

#include <sys/stat.h>

#include <utility>

#include "base/threads.h"
#include "release/names.h"
#include "release/tree_walk.h"

namespace modcast {
namespace {

fs::path RecordPath(const fs::path& marker, const Digest& tree) {
  return absl::StrCat(marker.native(), ".", tree.Hex());
}

fs::path PrefixOfMarker(const fs::path& marker) {
  return marker.parent_path().parent_path();
}

bool HasDigest(const fs::path& path, const Node& node) {
  const absl::StatusOr<File> file = File::Open(path, O_RDONLY | O_NOFOLLOW);
  Hasher hasher;
  const auto add = [&](absl::string_view piece) {
    hasher.Update(piece);
    return absl::OkStatus();
  };
  return file.ok() && file->ReadPieces(0, node.size, add).ok() &&
         hasher.Finish() == node.digest;
}

bool IsAsServed(const fs::path& path, const struct stat& info, const Node& node,
                absl::Time checked) {
  if (node.is_directory()) return S_ISDIR(info.st_mode);
  if (std::error_code no_link; node.is_symlink()) {
    return fs::read_symlink(path, no_link) == node.target;
  }
  if (!S_ISREG(info.st_mode) ||
      static_cast<uint64_t>(info.st_size) != node.size) {
    return false;
  }
  // A program can set a file's time back, but not that of its inode. A
  // library's inode also changes when another layer links to it.
  const timespec& changed =
      IsSharedLibrary(path.native()) ? info.st_mtim : info.st_ctim;
  return absl::TimeFromTimespec(changed) < checked || HasDigest(path, node);
}

}  // namespace

absl::Status ServedFiles::Record(const fs::path& marker, const HeldTree& tree) {
  return tree.Write(RecordPath(marker, tree.root.digest),
                    PrefixOfMarker(marker));
}

bool ServedFiles::CheckAndRenew(const fs::path& marker, const Digest& tree,
                                absl::Time fresh_since) {
  auto held = HeldTree::Read(RecordPath(marker, tree), PrefixOfMarker(marker));
  if (!held.ok() || held->root.digest != tree) return false;
  const absl::StatusOr<Listing> listing =
      ListTree(held->root, held->directories);
  if (!listing.ok()) return false;
  const absl::Time checked = TimeOf(marker);
  const auto check = [&](size_t i) {
    const auto& [name, node] = (*listing)[i];
    const fs::path path = held->placement.PathOf(name);
    struct stat info;
    if (lstat(path.c_str(), &info) != 0) return FileError("find", path);
    if (!IsAsServed(path, info, node, checked))
      return DataLoss("it was altered");
    if (node.is_file() && !IsSharedLibrary(name) &&
        absl::TimeFromTimespec(info.st_mtim) < fresh_since) {
      utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
    }
    return absl::OkStatus();
  };
  return ForEachFile(listing->size(), check).ok();
}

ServedFiles::ServedFiles(const fs::path& prefix) {
  for (const fs::path& record : EntriesOf(prefix / kBookkeeping)) {
    if (!record.has_extension()) continue;
    auto held = HeldTree::Read(record, prefix);
    if (!held.ok()) continue;
    const absl::Time checked = TimeOf(record.parent_path() / record.stem());
    for (auto& [name, node] :
         ListTree(held->root, held->directories).value_or(Listing())) {
      entries_.emplace(held->placement.PathOf(name),
                       Entry{std::move(node), checked});
    }
  }
}

bool ServedFiles::Has(const fs::path& path) const {
  struct stat info;
  const auto it = entries_.find(path.native());
  return it != entries_.end() && lstat(path.c_str(), &info) == 0 &&
         IsAsServed(path, info, it->second.node, it->second.checked);
}

}  // namespace modcast
