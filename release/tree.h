#ifndef MODCAST_RELEASE_TREE_H_
#define MODCAST_RELEASE_TREE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "release/digest.h"

namespace modcast {

// The directories that a tree's root may hold.
inline constexpr char kSiteRoot[] = "site";        // Goes in site-packages.
inline constexpr char kScriptsRoot[] = "scripts";  // Goes in the prefix's bin.
inline constexpr char kDataRoot[] = "data";        // Goes in the prefix.

// The first line of every Python script in a release.
inline constexpr absl::string_view kPythonShebang = "#!/usr/bin/env python3\n";

// A file, symlink or directory, without its name.
struct Node {
  enum class Kind : uint8_t { kFile, kExecutable, kSymlink, kDirectory };

  static Node Symlink(std::string target);
  static Node EmptyDirectory();

  bool is_file() const { return kind <= Kind::kExecutable; }
  bool is_symlink() const { return kind == Kind::kSymlink; }
  bool is_directory() const { return kind == Kind::kDirectory; }

  friend bool operator==(const Node&, const Node&) = default;

  Kind kind = Kind::kFile;
  Digest digest;       // Of a file's bytes, or a directory's encoding.
  uint64_t size = 0;   // Of a file, or of all files below a directory.
  uint64_t count = 0;  // Of all nodes below a directory.
  std::string target;  // Of a symlink.
};

// One level of a Merkle tree.
class Directory {
 public:
  using Entries = std::map<std::string, Node>;

  // Both refuse bad names, and sizes beyond the limits.
  static absl::StatusOr<Directory> Create(Entries entries);
  static absl::StatusOr<Directory> Decode(absl::string_view bytes);

  std::string Encode() const;
  const Entries& entries() const { return entries_; }
  // Null if absent.
  const Node* Find(const std::string& name) const;
  // How its parent describes it.
  const Node& node() const { return node_; }

 private:
  Directory() = default;

  Entries entries_;
  Node node_;
};

using DirectoryPtr = std::shared_ptr<const Directory>;

// A directory, and the way to it. The server gives out nothing by digest
// alone, so a remote source needs the way.
struct DirectoryLocation {
  Digest tree;
  std::string path;  // Empty for the root.
  Digest digest;
};

// Where the directories of trees come from.
class DirectorySource {
 public:
  virtual ~DirectorySource() = default;

  // One directory for each location, with the digest that it names.
  virtual absl::StatusOr<std::vector<DirectoryPtr>> Read(
      absl::Span<const DirectoryLocation> locations) = 0;

  absl::StatusOr<DirectoryPtr> ReadOne(const DirectoryLocation& location);
};

// Directories in memory. Add() must not run beside other calls.
class DirectorySet : public DirectorySource {
 public:
  using Map = absl::flat_hash_map<Digest, DirectoryPtr>;

  const Node& Add(Directory directory);
  void Add(const DirectoryPtr& directory);
  void AddAll(const DirectorySet& other);
  absl::Status AddEncoded(absl::string_view bytes);
  // Null if absent.
  DirectoryPtr Find(const Digest& digest) const;
  const Map& all() const { return directories_; }

  absl::StatusOr<std::vector<DirectoryPtr>> Read(
      absl::Span<const DirectoryLocation> locations) override;

 private:
  Map directories_;
};

// "a/b" from "a" and "b"; "b" from "" and "b".
std::string JoinPath(absl::string_view directory, absl::string_view name);

}  // namespace modcast

#endif  // MODCAST_RELEASE_TREE_H_
