#include "server/store/releases.h"

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "release/tree_walk.h"
#include "release/validation.h"
#include "server/store/values.h"

namespace modcast {

absl::StatusOr<Digest> Releases::FindByPrefix(const std::string& hex) {
  const size_t rest = 2 * Digest::kSize - hex.size();
  ASSIGN_OR_RETURN(const auto low,
                   Digest::FromHex(hex + std::string(rest, '0')));
  ASSIGN_OR_RETURN(const auto high,
                   Digest::FromHex(hex + std::string(rest, 'f')));
  std::vector<Digest> ids;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) {
    return txn.Query(
        "SELECT id FROM releases WHERE id BETWEEN $1 AND $2 LIMIT 2",
        {Column(low), Column(high)}, [&](const sql::Row& row) -> absl::Status {
          ASSIGN_OR_RETURN(ids.emplace_back(), Digest::FromBytes(row.Bytes(0)));
          return absl::OkStatus();
        });
  }));
  if (ids.empty()) return absl::NotFoundError("there is no release " + hex);
  if (ids.size() > 1) {
    return Invalid("several releases start with ", hex, "; give more digits");
  }
  return ids[0];
}

absl::StatusOr<ReleasePtr> Releases::Get(const Digest& id) {
  if (ReleasePtr release = releases_.Find(id)) return release;
  ASSIGN_OR_RETURN(const std::string manifest, blobs_.ReadEncoding(id));
  ASSIGN_OR_RETURN(ReleasePtr release, Release::Decode(id, manifest));
  return releases_.Insert(id, std::move(release), manifest.size());
}

absl::StatusOr<DirectoryPtr> Releases::GetDirectory(const Digest& digest) {
  if (DirectoryPtr directory = directories_.Find(digest)) return directory;
  ASSIGN_OR_RETURN(const std::string bytes, blobs_.ReadEncoding(digest));
  ASSIGN_OR_RETURN(Directory directory, Directory::Decode(bytes));
  return directories_.Insert(
      digest, std::make_shared<const Directory>(std::move(directory)),
      bytes.size());
}

absl::StatusOr<std::vector<DirectoryPtr>> Releases::Read(
    absl::Span<const DirectoryLocation> locations) {
  std::vector<DirectoryPtr> found;
  for (const DirectoryLocation& location : locations) {
    ASSIGN_OR_RETURN(found.emplace_back(), GetDirectory(location.digest));
  }
  return found;
}

absl::StatusOr<bool> Releases::HasRow(absl::string_view query,
                                      const Digest& digest) {
  std::optional<int64_t> row;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(row, txn.QueryInteger(query, {Column(digest)}));
    return absl::OkStatus();
  }));
  return row.has_value();
}

absl::StatusOr<std::optional<Node>> Releases::FindTree(const Digest& digest) {
  ASSIGN_OR_RETURN(const bool known,
                   HasRow("SELECT 1 FROM trees WHERE digest = $1", digest));
  if (!known) return std::nullopt;
  ASSIGN_OR_RETURN(const DirectoryPtr root, GetDirectory(digest));
  return root->node();
}

absl::StatusOr<absl::flat_hash_set<Digest>> Releases::HoldersOf(
    const Digest& blob) {
  absl::flat_hash_set<Digest> holders;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(holders, HoldersOf(txn, blob));
    return absl::OkStatus();
  }));
  return holders;
}

absl::StatusOr<absl::flat_hash_set<Digest>> Releases::HoldersOf(
    sql::Transaction& txn, const Digest& blob) {
  absl::flat_hash_set<Digest> holders;
  RETURN_IF_ERROR(txn.Query(
      "WITH RECURSIVE holders (digest) AS (SELECT parent FROM blob_links WHERE "
      "child = $1"
      " UNION SELECT parent FROM blob_links JOIN holders ON child = digest)"
      " SELECT digest FROM holders",
      {Column(blob)}, [&](const sql::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(const Digest holder, Digest::FromBytes(row.Bytes(0)));
        holders.insert(holder);
        return absl::OkStatus();
      }));
  return holders;
}

absl::Status Releases::CheckTree(const Node& root, CheckedRelease& checked) {
  ASSIGN_OR_RETURN(const std::optional<Node> known, FindTree(root.digest));
  if (known == root) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Listing listing, ListTree(root, *this));
  absl::flat_hash_set<Digest> directories = {root.digest};
  for (const auto& [path, node] : listing) {
    if (node.is_directory() && node.count > 0) directories.insert(node.digest);
  }
  for (const Digest& digest : directories) {
    // A directory with links is in an earlier tree, and so is all below it.
    ASSIGN_OR_RETURN(
        const bool linked,
        HasRow("SELECT 1 FROM blob_links WHERE parent = $1 LIMIT 1", digest));
    if (linked) continue;
    ASSIGN_OR_RETURN(const DirectoryPtr directory, GetDirectory(digest));
    RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
      // It may have come from memory, and have been collected since.
      RETURN_IF_ERROR(Blobs::SizeOf(txn, digest).status());
      for (const auto& [name, node] : directory->entries()) {
        if (node.is_symlink() || node == Node::EmptyDirectory()) continue;
        ASSIGN_OR_RETURN(const uint64_t size, Blobs::SizeOf(txn, node.digest));
        if (node.is_file() && size != node.size) {
          return Invalid(Printable(name), " is listed with the wrong size");
        }
        checked.links.push_back({digest, node.digest, node.is_directory()});
      }
      return absl::OkStatus();
    }));
  }
  checked.new_trees.push_back(root.digest);
  return absl::OkStatus();
}

absl::StatusOr<CheckedRelease> Releases::Check(const Digest& id) {
  CheckedRelease checked{.id = id};
  ASSIGN_OR_RETURN(
      const bool exists,
      HasRow("SELECT 1 FROM releases WHERE id = $1 AND collected = 0", id));
  if (exists) return checked;
  ASSIGN_OR_RETURN(const ReleasePtr release, Get(id));
  for (const Distribution& distribution : release->distributions()) {
    for (const Node& root : distribution.Trees()) {
      RETURN_IF_ERROR(Annotate(CheckTree(root, checked), distribution.Label()));
      checked.links.push_back({id, root.digest, true});
    }
  }
  RETURN_IF_ERROR(CheckRelease(*release, *this));
  return checked;
}

absl::Status Releases::Create(sql::Transaction& txn,
                              const CheckedRelease& release,
                              const std::string& token) {
  const auto end_lease = [&](const Digest& blob) {
    return txn.Execute(
        "DELETE FROM leases WHERE token = $2 AND digest IN"
        " (SELECT $1 UNION SELECT chunk FROM blob_chunks WHERE digest = $1)",
        {Column(blob), token});
  };
  RETURN_IF_ERROR(Blobs::SizeOf(txn, release.id).status());
  for (const auto& [parent, child, is_directory] : release.links) {
    RETURN_IF_ERROR(
        txn.Execute("INSERT INTO blob_links (parent, child, is_directory)"
                    " VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                    {Column(parent), Column(child), int64_t{is_directory}}));
    RETURN_IF_ERROR(end_lease(child));
  }
  for (const Digest& tree : release.new_trees) {
    RETURN_IF_ERROR(txn.Execute(
        "INSERT INTO trees (digest) VALUES ($1) ON CONFLICT DO NOTHING",
        {Column(tree)}));
  }
  RETURN_IF_ERROR(end_lease(release.id));
  return txn.Execute(
      "INSERT INTO releases (id, created_at, collected) VALUES ($1, $2, 0)"
      " ON CONFLICT (id) DO UPDATE SET collected = 0",
      {Column(release.id), Column(absl::Now())});
}

absl::Status Releases::CheckNotCollected(const Digest& id) {
  ASSIGN_OR_RETURN(
      const bool collected,
      HasRow("SELECT 1 FROM releases WHERE id = $1 AND collected = 1", id));
  if (!collected) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("the files of release ", id.ShortHex(),
                   " were dropped by 'modcast gc'; publish them again"));
}

}  // namespace modcast
