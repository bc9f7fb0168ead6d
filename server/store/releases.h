#ifndef MODCAST_SERVER_STORE_RELEASES_H_
#define MODCAST_SERVER_STORE_RELEASES_H_

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/lru_cache.h"
#include "release/release.h"
#include "release/tree.h"
#include "server/sql/sql.h"
#include "server/store/blobs.h"

namespace modcast {

// A release that was found whole and valid, with the rows that would create it.
struct CheckedRelease {
  Digest id;
  bool exists = false;  // If so, the rest is empty.
  std::set<Digest> trees;
  std::set<Digest> new_trees;
  // The directories of the new trees: those that were found to have links, and
  // for the others each child, and whether it is a directory.
  std::set<Digest> linked_before;
  std::map<Digest, std::vector<std::pair<Digest, bool>>> links;
};

// Releases and their trees. Both are immutable, so they are cached.
// Thread-safe.
class Releases : public DirectorySource {
 public:
  Releases(sql::Database& database, Blobs& blobs)
      : database_(database), blobs_(blobs) {}

  // NotFound if no release's id starts with `hex`; InvalidArgument if several.
  absl::StatusOr<Digest> FindByPrefix(const std::string& hex);
  // The release whose manifest has been uploaded under `id`.
  absl::StatusOr<ReleasePtr> Get(const Digest& id);
  // The root of a tree of some release, or nothing.
  absl::StatusOr<std::optional<Node>> FindTree(const Digest& digest);

  absl::StatusOr<std::vector<DirectoryPtr>> Read(
      absl::Span<const DirectoryLocation> locations) override;

  // The directories and manifests that hold `blob`, at any depth.
  absl::StatusOr<absl::flat_hash_set<Digest>> HoldersOf(const Digest& blob);
  static absl::StatusOr<absl::flat_hash_set<Digest>> HoldersOf(
      sql::Transaction& txn, const Digest& blob);

  // Checks the release that was uploaded under `id`. Of its trees, only those
  // that no release has yet are read in full. FailedPrecondition if a blob is
  // absent.
  absl::StatusOr<CheckedRelease> Check(const Digest& id);
  // Creating a release takes these two steps, in one transaction. Both are
  // Aborted if a collection has taken something since Check().
  //
  // The first may be long, and needs no open audit chain. It also ends the
  // leases that `token` had on what the release holds.
  static absl::Status CreateTrees(sql::Transaction& txn,
                                  const CheckedRelease& release,
                                  const std::string& token);
  // The chain must be open, which keeps the release from being collected.
  static absl::Status Create(sql::Transaction& txn,
                             const CheckedRelease& release);

  // NotFound if only the release's manifest is left.
  absl::Status CheckNotCollected(const Digest& id);

 private:
  // Bounds on the bytes of encodings that are kept, decoded, in memory.
  static constexpr size_t kManifestCacheSize = 32 << 20;
  static constexpr size_t kDirectoryCacheSize = 32 << 20;

  absl::StatusOr<std::vector<DirectoryPtr>> GetDirectories(
      absl::Span<const Digest> digests);
  absl::Status CheckDirectories(absl::Span<const Digest> digests,
                                CheckedRelease& checked);
  absl::Status CheckTree(const Node& root, bool is_known,
                         CheckedRelease& checked);

  sql::Database& database_;
  Blobs& blobs_;
  LruCache<Digest, const Release> releases_{kManifestCacheSize};
  LruCache<Digest, const Directory> directories_{kDirectoryCacheSize};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_RELEASES_H_
