#include "client/cache/served_files.h"

#include <sys/stat.h>

#include <utility>
#include <vector>

#include "base/threads.h"
#include "release/encoding.h"
#include "release/names.h"

namespace modcast {
namespace {

// A flat list, since it is read for each unit of each release.
constexpr absl::string_view kRecordFormat = "modcast served files 1";
constexpr char kRecordExtension[] = ".files";

struct FileRecord {
  std::string python;  // As in lib/python3.N.
  Listing files;       // And links, but no directories.
};

absl::StatusOr<FileRecord> ReadRecord(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  Decoder in(kRecordFormat, bytes);
  FileRecord record{std::string(in.String())};
  const size_t count = in.Count();
  while (record.files.size() < count && in.ok()) {
    auto& [name, node] = record.files.emplace_back();
    name = std::string(in.String());
    node.target = std::string(in.String());
    node.kind = node.target.empty() ? Node::Kind::kFile : Node::Kind::kSymlink;
    node.size = in.Number();
    node.digest = in.Hash();
  }
  RETURN_IF_ERROR(in.Finish());
  return record;
}

bool HasContent(const fs::path& path, const Node& node) {
  if (std::error_code no_link; node.is_symlink())
    return fs::read_symlink(path, no_link) == node.target;
  const absl::StatusOr<File> file =
      File::Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  Hasher hasher;
  const auto add = [&](absl::string_view piece) {
    hasher.Update(piece);
    return absl::OkStatus();
  };
  return file.ok() && file->Size().value_or(0) == node.size &&
         file->ReadPieces(0, node.size, add).ok() &&
         hasher.Finish() == node.digest;
}

bool IsUntouched(absl::string_view name, const struct stat& info,
                 const Node& node, absl::Time checked) {
  // A program can set a file's time back, but not that of its inode. A
  // library's inode also changes when another layer links to it.
  const timespec& changed = IsSharedLibrary(name) ? info.st_mtim : info.st_ctim;
  return S_ISREG(info.st_mode) &&
         static_cast<uint64_t>(info.st_size) == node.size &&
         absl::TimeFromTimespec(changed) < checked;
}

}  // namespace

absl::Status ServedFiles::Record(const fs::path& marker,
                                 const Interpreter& interpreter,
                                 absl::Span<const Listing* const> trees) {
  std::vector<const ListedNode*> files;
  for (const Listing* tree : trees) {
    for (const ListedNode& item : *tree) {
      if (!item.node.is_directory()) files.push_back(&item);
    }
  }
  Encoder out(kRecordFormat);
  out.String(interpreter.Name());
  out.Number(files.size());
  for (const ListedNode* file : files) {
    out.String(file->path);
    out.String(file->node.target);
    out.Number(file->node.size);
    out.Hash(file->node.digest);
  }
  return ReplaceFile(marker.native() + kRecordExtension,
                     std::move(out).Finish());
}

bool ServedFiles::CheckAndRenew(const fs::path& marker,
                                const Placement& placement,
                                absl::Time fresh_since) {
  const absl::StatusOr<FileRecord> record =
      ReadRecord(marker.native() + kRecordExtension);
  const absl::StatusOr<File> site = File::Open(placement.site, O_PATH);
  if (!record.ok() || !site.ok()) return false;
  const absl::Time checked = TimeOf(marker);
  const auto check = [&](size_t i) {
    const auto& [name, node] = record->files[i];
    // Most of the time goes on walking paths, so those in site-packages start
    // there.
    const bool in_site =
        name.starts_with(kSiteRoot) && name.size() > sizeof kSiteRoot;
    const std::string path = in_site ? name.substr(sizeof kSiteRoot)
                                     : placement.PathOf(name).native();
    struct stat info;
    if (fstatat(site->fd(), path.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0 ||
        !(IsUntouched(name, info, node, checked) ||
          HasContent(placement.PathOf(name), node))) {
      return DataLoss("it was altered");
    }
    if (node.is_file() && !IsSharedLibrary(name) &&
        absl::TimeFromTimespec(info.st_mtim) < fresh_since) {
      utimensat(site->fd(), path.c_str(), nullptr, 0);
    }
    return absl::OkStatus();
  };
  return ForEachFile(record->files.size(), check).ok();
}

ServedFiles::ServedFiles(const fs::path& prefix) {
  for (const fs::path& path : EntriesOf(prefix / kBookkeeping)) {
    if (path.extension() != kRecordExtension) continue;
    absl::StatusOr<FileRecord> record = ReadRecord(path);
    if (!record.ok()) continue;
    const absl::Time checked = TimeOf(path.parent_path() / path.stem());
    const Placement placement = Placement::InPrefix(prefix, record->python);
    for (auto& [name, node] : record->files) {
      entries_.emplace(placement.PathOf(name), Entry{std::move(node), checked});
    }
  }
}

bool ServedFiles::Has(const fs::path& path) const {
  struct stat info;
  const auto it = entries_.find(path.native());
  if (it == entries_.end() || lstat(path.c_str(), &info) != 0) return false;
  const auto& [node, checked] = it->second;
  return IsUntouched(path.native(), info, node, checked) ||
         HasContent(path, node);
}

}  // namespace modcast
