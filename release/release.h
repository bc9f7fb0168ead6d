#ifndef MODCAST_RELEASE_RELEASE_H_
#define MODCAST_RELEASE_RELEASE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "release/digest.h"
#include "release/tags.h"
#include "release/tree.h"

namespace modcast {

// The unit of fetching and updating.
struct Distribution {
  enum class Kind : uint8_t {
    kProject,  // A wheel, or an installed project.
    kSource,   // A top-level package or module of a source tree.
    kData,     // Any other top-level entry of a source tree.
  };

  // "numpy 2.4.6", or just the name.
  std::string Label() const;
  // The roots of all its trees, less the empty ones.
  std::vector<Node> Trees() const;

  friend bool operator==(const Distribution&, const Distribution&) = default;

  // Distributions with one name are variants for different interpreters.
  std::string name;
  std::string version;
  Kind kind = Kind::kSource;
  std::vector<std::string> tags;  // Empty if it runs anywhere.
  // What must be on disk with it: names of distributions, or top-level names.
  std::vector<std::string> requirements;

  Node files = Node::EmptyDirectory();
  std::vector<std::string> entries;  // The names in the site root of `files`.
  std::vector<std::string> scripts;  // The names in its scripts root.

  // A project's .dist-info, apart, so that a scan of metadata fetches no code.
  Node metadata = Node::EmptyDirectory();
  std::string metadata_entry;  // That directory's name, or "".

  // Trees that hold each source file's code object at the source's path.
  std::map<BytecodeKey, Node> bytecode;
  // The same for a project's test suites, which are much of its code and are
  // seldom imported. They are apart so that no start waits for them.
  std::map<BytecodeKey, Node> test_bytecode;
};

// The tree that `trees` have for `key`, or an empty one.
Node TreeFor(const std::map<BytecodeKey, Node>& trees, const BytecodeKey& key);

class Release;
using ReleasePtr = std::shared_ptr<const Release>;

// An immutable set of distributions, named by the digest of its manifest.
class Release {
 public:
  static absl::StatusOr<ReleasePtr> Create(
      std::vector<Distribution> distributions);
  // DataLoss if `manifest` is not that of `id`.
  static absl::StatusOr<ReleasePtr> Decode(const Digest& id,
                                           absl::string_view manifest);

  const Digest& id() const { return id_; }
  const std::string& manifest() const { return manifest_; }
  // Sorted by name, then by tags.
  const std::vector<Distribution>& distributions() const {
    return distributions_;
  }

  // The variants that have this name.
  absl::Span<const Distribution> Named(const std::string& name) const;
  // The variant with the name and tags of `other`, or null.
  const Distribution* Counterpart(const Distribution& other) const;
  // The root of one of its distributions' trees, or null.
  const Node* FindTree(const Digest& digest) const;

 private:
  Release() = default;

  Digest id_;
  std::string manifest_;
  std::vector<Distribution> distributions_;
  absl::flat_hash_map<Digest, Node> trees_;
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_RELEASE_H_
