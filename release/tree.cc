#include "release/tree.h"

#include <utility>

#include "base/text.h"
#include "release/encoding.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

constexpr absl::string_view kDirectoryFormat = "modcast dir 1";

}  // namespace

Node Node::Symlink(std::string target) {
  return {.kind = Kind::kSymlink, .target = std::move(target)};
}

Node Node::EmptyDirectory() {
  static const Digest kDigest = Directory::Create({})->node().digest;
  return {.kind = Kind::kDirectory, .digest = kDigest};
}

absl::StatusOr<Directory> Directory::Create(Entries entries) {
  Directory directory;
  Node& total = directory.node_;
  total.kind = Node::Kind::kDirectory;
  for (const auto& [name, node] : entries) {
    RETURN_IF_ERROR(CheckFileName(name));
    if (node.size > kMaxFileSize * (node.is_file() ? 1 : node.count)) {
      return Invalid(Printable(name), " is larger than the limit of ",
                     kMaxFileSize >> 30, " GiB for a file");
    }
    total.size += node.size;
    total.count += node.count + 1;
    if (total.count > kMaxTreeEntries) {
      return Invalid("a distribution has more than ", kMaxTreeEntries,
                     " files and directories");
    }
  }
  directory.entries_ = std::move(entries);
  const std::string bytes = directory.Encode();
  if (bytes.size() > kMaxEncodingSize) {
    return Invalid("a directory with ", directory.entries_.size(),
                   " entries is too large; split it");
  }
  total.digest = Digest::Of(bytes);
  return directory;
}

absl::StatusOr<Directory> Directory::Decode(absl::string_view bytes) {
  Decoder in(kDirectoryFormat, bytes);
  Entries entries;
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    std::string name(in.String());
    if (in.ok() && !entries.empty() && name <= entries.rbegin()->first) {
      return Invalid("a directory's names are repeated or out of order");
    }
    Node node;
    node.kind = static_cast<Node::Kind>(
        in.Number(static_cast<uint64_t>(Node::Kind::kDirectory)));
    if (node.is_symlink()) {
      node.target = std::string(in.String());
    } else {
      node.digest = in.Hash();
      node.size = in.Number();
      if (node.is_directory()) node.count = in.Number(kMaxTreeEntries);
    }
    entries.emplace_hint(entries.end(), std::move(name), std::move(node));
  }
  RETURN_IF_ERROR(in.Finish());
  return Create(std::move(entries));
}

std::string Directory::Encode() const {
  Encoder out(kDirectoryFormat);
  out.Number(entries_.size());
  for (const auto& [name, node] : entries_) {
    out.String(name);
    out.Number(static_cast<uint64_t>(node.kind));
    if (node.is_symlink()) {
      out.String(node.target);
    } else {
      out.Hash(node.digest);
      out.Number(node.size);
      if (node.is_directory()) out.Number(node.count);
    }
  }
  return std::move(out).Finish();
}

const Node* Directory::Find(const std::string& name) const {
  const auto it = entries_.find(name);
  return it == entries_.end() ? nullptr : &it->second;
}

absl::StatusOr<DirectoryPtr> DirectorySource::ReadOne(
    const DirectoryLocation& location) {
  ASSIGN_OR_RETURN(std::vector<DirectoryPtr> directories, Read({location}));
  return std::move(directories[0]);
}

const Node& DirectorySet::Add(Directory directory) {
  DirectoryPtr& kept = directories_[directory.node().digest];
  if (!kept) kept = std::make_shared<const Directory>(std::move(directory));
  return kept->node();
}

void DirectorySet::Add(const DirectoryPtr& directory) {
  directories_.try_emplace(directory->node().digest, directory);
}

void DirectorySet::AddAll(const DirectorySet& other) {
  directories_.insert(other.directories_.begin(), other.directories_.end());
}

absl::Status DirectorySet::AddEncoded(absl::string_view bytes) {
  ASSIGN_OR_RETURN(Directory directory, Directory::Decode(bytes));
  Add(std::move(directory));
  return absl::OkStatus();
}

DirectoryPtr DirectorySet::Find(const Digest& digest) const {
  const auto it = directories_.find(digest);
  return it == directories_.end() ? nullptr : it->second;
}

absl::StatusOr<std::vector<DirectoryPtr>> DirectorySet::Read(
    absl::Span<const DirectoryLocation> locations) {
  std::vector<DirectoryPtr> found;
  for (const DirectoryLocation& location : locations) {
    found.push_back(Find(location.digest));
    if (!found.back()) {
      return DataLoss("the directory '", Printable(location.path), "' of tree ",
                      location.tree.ShortHex(), " is missing or altered");
    }
  }
  return found;
}

std::string JoinPath(absl::string_view directory, absl::string_view name) {
  return absl::StrCat(directory, directory.empty() ? "" : "/", name);
}

}  // namespace modcast
