#include "client/publish/workspace.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/time/time.h"
#include "release/limits.h"

namespace modcast {
namespace {

int64_t ModifiedAt(const struct stat& info) {
  return absl::ToUnixNanos(absl::TimeFromTimespec(info.st_mtim));
}

absl::Status Changed(const std::string& path) {
  return FailedPrecondition(
      path + " changed while it was being published; publish again");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Create() {
  ASSIGN_OR_RETURN(ScopedDirectory scratch, ScopedDirectory::Create());
  const fs::path path = scratch.path() / "spool";
  ASSIGN_OR_RETURN(File spool, File::Open(path, O_RDWR | O_CREAT, 0600));
  unlink(path.c_str());  // So that a killed publisher leaves nothing large.
  return std::unique_ptr<Workspace>(
      new Workspace(std::move(scratch), std::move(spool)));
}

Node Workspace::Keep(const Digest& digest, bool executable, Location location) {
  const Node node{
      .kind = executable ? Node::Kind::kExecutable : Node::Kind::kFile,
      .digest = digest,
      .size = location.size};
  const absl::MutexLock lock(&mu_);
  blobs_.try_emplace(digest, std::move(location));
  return node;
}

absl::StatusOr<Node> Workspace::AddFile(const fs::path& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  struct stat info;
  if (fstat(file.fd(), &info) != 0) return FileError("inspect", path);
  const auto size = static_cast<uint64_t>(info.st_size);
  RETURN_IF_ERROR(Annotate(CheckFileSize(size), path.native()));
  Hasher hasher;
  RETURN_IF_ERROR(file.ReadPieces(0, size, [&](absl::string_view piece) {
    hasher.Update(piece);
    return absl::OkStatus();
  }));
  return Keep(hasher.Finish(), (info.st_mode & 0111) != 0,
              {.path = path, .size = size, .modified = ModifiedAt(info)});
}

absl::StatusOr<Node> Workspace::AddBytes(absl::string_view bytes,
                                         bool executable) {
  return AddStream(bytes.size(), executable,
                   [&](Consumer consume) { return consume(bytes); });
}

absl::StatusOr<Node> Workspace::AddStream(
    uint64_t size, bool executable,
    absl::FunctionRef<absl::Status(Consumer)> produce) {
  RETURN_IF_ERROR(CheckFileSize(size));
  const uint64_t offset = spool_size_.fetch_add(size);
  uint64_t written = 0;
  Hasher hasher;
  RETURN_IF_ERROR(produce([&](absl::string_view piece) -> absl::Status {
    if (piece.size() > size - written)
      return Invalid("it is longer than it says");
    hasher.Update(piece);
    written += piece.size();
    return spool_.WriteAt(offset + written - piece.size(), piece);
  }));
  if (written != size) return Invalid("it is shorter than it says");
  return Keep(hasher.Finish(), executable, {.offset = offset, .size = size});
}

absl::StatusOr<Node> Workspace::AddTree(const PathMap& nodes) {
  DirectorySet built;
  ASSIGN_OR_RETURN(Node root, BuildTree(nodes, built));
  for (const auto& [digest, directory] : built.all()) {
    RETURN_IF_ERROR(AddBytes(directory->Encode()).status());
  }
  const absl::MutexLock lock(&mu_);
  directories_.AddAll(built);
  return root;
}

Workspace::Location Workspace::Locate(const Digest& digest) const {
  const absl::MutexLock lock(&mu_);
  return blobs_.at(digest);
}

uint64_t Workspace::SizeOf(const Digest& digest) const {
  return Locate(digest).size;
}

absl::StatusOr<std::string> Workspace::ReadPart(const Digest& digest,
                                                uint64_t offset, size_t size) {
  const Location location = Locate(digest);
  if (location.path.empty())
    return spool_.ReadAt(location.offset + offset, size);
  ASSIGN_OR_RETURN(const File file, File::Open(location.path, O_RDONLY));
  absl::StatusOr<std::string> bytes = file.ReadAt(offset, size);
  // A whole blob is checked by its digest. The server checks one in parts.
  struct stat info;
  const bool same = size == location.size
                        ? bytes.ok() && Digest::Of(*bytes) == digest
                        : fstat(file.fd(), &info) == 0 &&
                              ModifiedAt(info) == location.modified;
  if (!same) return Changed(location.path);
  return bytes;
}

absl::StatusOr<std::string> Workspace::ReadBlob(const Digest& digest) {
  return ReadPart(digest, 0, SizeOf(digest));
}

absl::StatusOr<std::vector<DirectoryPtr>> Workspace::Read(
    absl::Span<const DirectoryLocation> locations) {
  const absl::MutexLock lock(&mu_);
  return directories_.Read(locations);
}

DirectorySet Workspace::directories() const {
  const absl::MutexLock lock(&mu_);
  return directories_;
}

}  // namespace modcast
