#include "server/store/releases.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "release/limits.h"
#include "release/tree_walk.h"
#include "release/validation.h"
#include "server/store/claims.h"
#include "server/store/values.h"

namespace modcast {
namespace {

constexpr absl::string_view kHasLinks =
    "SELECT 1 FROM blob_links WHERE parent = $1 LIMIT 1";
constexpr absl::string_view kIsTree = "SELECT 1 FROM trees WHERE digest = $1";
constexpr absl::string_view kIsWholeRelease =
    "SELECT 1 FROM releases WHERE id = $1 AND collected = 0";

// For what Check() found, and a collection may have removed since.
absl::Status RequireRows(sql::Transaction& txn, absl::string_view query,
                         const std::set<Digest>& digests) {
  ASSIGN_OR_RETURN(
      const auto found,
      WithRow(txn, query, std::vector(digests.begin(), digests.end())));
  if (found.size() == digests.size()) return absl::OkStatus();
  return absl::AbortedError(
      "'modcast gc' dropped a part of the release meanwhile; try again");
}

absl::Status InsertLink(sql::Transaction& txn, const Digest& parent,
                        const Digest& child, bool is_directory) {
  return txn.Execute(
      "INSERT INTO blob_links (parent, child, is_directory)"
      " VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      {Column(parent), Column(child), int64_t{is_directory}});
}

}  // namespace

absl::StatusOr<Digest> Releases::FindByPrefix(const std::string& hex) {
  const size_t rest = 2 * Digest::kSize - hex.size();
  ASSIGN_OR_RETURN(const auto low,
                   Digest::FromHex(hex + std::string(rest, '0')));
  ASSIGN_OR_RETURN(const auto high,
                   Digest::FromHex(hex + std::string(rest, 'f')));
  ASSIGN_OR_RETURN(
      const auto ids,
      SelectDigests(
          database_,
          "SELECT id FROM releases WHERE id BETWEEN $1 AND $2 LIMIT 2",
          {Column(low), Column(high)}));
  if (ids.empty()) return NotFound("there is no release " + hex);
  if (ids.size() > 1) {
    return Invalid("several releases start with ", hex, "; give more digits");
  }
  return ids[0];
}

absl::StatusOr<ReleasePtr> Releases::Get(const Digest& id) {
  if (ReleasePtr release = releases_.Find(id)) return release;
  ASSIGN_OR_RETURN(const auto manifests,
                   blobs_.ReadWhole({id}, kMaxEncodingSize));
  ASSIGN_OR_RETURN(ReleasePtr release, Release::Decode(id, manifests[0]));
  return releases_.Insert(id, std::move(release), manifests[0].size());
}

absl::StatusOr<std::vector<DirectoryPtr>> Releases::GetDirectories(
    absl::Span<const Digest> digests) {
  std::vector<DirectoryPtr> found;
  std::vector<Digest> unread;
  absl::flat_hash_map<Digest, DirectoryPtr> read;
  for (const Digest& digest : digests) {
    found.push_back(directories_.Find(digest));
    if (!found.back() && read.try_emplace(digest).second) {
      unread.push_back(digest);
    }
  }
  if (unread.empty()) return found;
  ASSIGN_OR_RETURN(const auto encodings,
                   blobs_.ReadWhole(unread, kMaxEncodingSize));
  for (size_t i = 0; i < unread.size(); ++i) {
    ASSIGN_OR_RETURN(Directory directory, Directory::Decode(encodings[i]));
    read[unread[i]] = directories_.Insert(
        unread[i], std::make_shared<const Directory>(std::move(directory)),
        encodings[i].size());
  }
  for (size_t i = 0; i < digests.size(); ++i) {
    if (!found[i]) found[i] = read[digests[i]];
  }
  return found;
}

absl::StatusOr<std::vector<DirectoryPtr>> Releases::Read(
    absl::Span<const DirectoryLocation> locations) {
  std::vector<Digest> digests;
  for (const DirectoryLocation& location : locations) {
    digests.push_back(location.digest);
  }
  return GetDirectories(digests);
}

absl::StatusOr<std::optional<Node>> Releases::FindTree(const Digest& digest) {
  ASSIGN_OR_RETURN(const auto known, WithRow(database_, kIsTree, {digest}));
  if (known.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const auto roots, GetDirectories({digest}));
  return roots[0]->node();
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
  constexpr absl::string_view kHolders =
      "WITH RECURSIVE holders (digest) AS"
      " (SELECT parent FROM blob_links WHERE child = $1"
      " UNION SELECT parent FROM blob_links JOIN holders ON child = digest)"
      " SELECT digest FROM holders";
  ASSIGN_OR_RETURN(const auto holders,
                   SelectDigests(txn, kHolders, {Column(blob)}));
  return absl::flat_hash_set<Digest>(holders.begin(), holders.end());
}

absl::Status Releases::CheckDirectories(absl::Span<const Digest> digests,
                                        CheckedRelease& checked) {
  ASSIGN_OR_RETURN(const auto directories, GetDirectories(digests));
  // A directory may have come from memory, and have been collected since.
  std::vector<Digest> blobs(digests.begin(), digests.end());
  std::vector<std::pair<absl::string_view, const Node*>> entries;
  for (size_t i = 0; i < digests.size(); ++i) {
    for (const auto& [name, node] : directories[i]->entries()) {
      if (node.is_symlink() || node == Node::EmptyDirectory()) continue;
      blobs.push_back(node.digest);
      entries.emplace_back(name, &node);
      checked.links[digests[i]].emplace_back(node.digest, node.is_directory());
    }
  }
  return database_.Read([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const auto sizes, Blobs::SizesOf(txn, blobs));
    for (size_t i = 0; i < blobs.size(); ++i) {
      if (!sizes[i]) return BlobAbsent(blobs[i]);
      if (i < digests.size()) continue;
      const auto& [name, node] = entries[i - digests.size()];
      if (node->is_file() && *sizes[i] != node->size) {
        return Invalid(Printable(name), " is listed with the wrong size");
      }
    }
    return absl::OkStatus();
  });
}

absl::Status Releases::CheckTree(const Node& root, bool is_known,
                                 CheckedRelease& checked) {
  constexpr size_t kDirectoriesAtOnce = 200;
  if (is_known) {
    ASSIGN_OR_RETURN(const auto known, GetDirectories({root.digest}));
    if (known[0]->node() == root) return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Listing listing, ListTree(root, *this));
  std::set<Digest> distinct = {root.digest};
  for (const auto& [path, node] : listing) {
    if (node.is_directory() && node.count > 0) distinct.insert(node.digest);
  }
  std::vector directories(distinct.begin(), distinct.end());
  // A directory with links is in an earlier tree, and so is all below it.
  ASSIGN_OR_RETURN(const auto linked,
                   WithRow(database_, kHasLinks, directories));
  checked.linked_before.insert(linked.begin(), linked.end());
  std::erase_if(directories, [&](const Digest& digest) {
    return linked.contains(digest) || checked.links.contains(digest);
  });
  for (size_t i = 0; i < directories.size(); i += kDirectoriesAtOnce) {
    RETURN_IF_ERROR(CheckDirectories(
        absl::MakeSpan(directories).subspan(i, kDirectoriesAtOnce), checked));
  }
  checked.new_trees.insert(root.digest);
  return absl::OkStatus();
}

absl::StatusOr<CheckedRelease> Releases::Check(const Digest& id) {
  CheckedRelease checked{.id = id};
  ASSIGN_OR_RETURN(const auto whole, WithRow(database_, kIsWholeRelease, {id}));
  checked.exists = !whole.empty();
  if (checked.exists) return checked;
  // The manifest too may be in memory only.
  ASSIGN_OR_RETURN(
      const auto present,
      WithRow(database_, "SELECT 1 FROM blobs WHERE digest = $1", {id}));
  if (present.empty()) return BlobAbsent(id);
  ASSIGN_OR_RETURN(const ReleasePtr release, Get(id));
  for (const Distribution& distribution : release->distributions()) {
    for (const Node& root : distribution.Trees())
      checked.trees.insert(root.digest);
  }
  ASSIGN_OR_RETURN(const auto known, WithRow(database_, kIsTree,
                                             std::vector(checked.trees.begin(),
                                                         checked.trees.end())));
  for (const Distribution& distribution : release->distributions()) {
    for (const Node& root : distribution.Trees()) {
      RETURN_IF_ERROR(
          Annotate(CheckTree(root, known.contains(root.digest), checked),
                   distribution.Label()));
    }
  }
  RETURN_IF_ERROR(CheckRelease(*release, *this));
  return checked;
}

// No lock keeps a collection out. A foreign key keeps a blob for as long as a
// row refers to it, and a directory loses its links only with its blob. So each
// step first refers to a blob, and then sees that it is still as it was
// checked.
absl::Status Releases::CreateTrees(sql::Transaction& txn,
                                   const CheckedRelease& release,
                                   const std::string& token) {
  if (release.exists) return absl::OkStatus();
  std::set<Digest> held = release.trees;
  held.insert(release.id);
  for (const auto& [parent, children] : release.links) {
    // This locks it, even if another release has made its links meanwhile.
    RETURN_IF_ERROR(txn.Execute(
        "UPDATE blobs SET size = size WHERE digest = $1", {Column(parent)}));
    for (const auto& [child, is_directory] : children) {
      RETURN_IF_ERROR(InsertLink(txn, parent, child, is_directory));
      held.insert(child);
    }
  }
  for (const Digest& tree : release.new_trees) {
    RETURN_IF_ERROR(txn.Execute(
        "INSERT INTO trees (digest) VALUES ($1) ON CONFLICT DO NOTHING",
        {Column(tree)}));
  }
  RETURN_IF_ERROR(RequireRows(txn, kHasLinks, release.linked_before));
  const std::vector whole(held.begin(), held.end());
  RETURN_IF_ERROR(txn.QueryEach(
      "SELECT chunk FROM blob_chunks WHERE digest = $1", ForEach(whole),
      [&](size_t /*set*/, const sql::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(const Digest chunk, Digest::FromBytes(row.Bytes(0)));
        held.insert(chunk);
        return absl::OkStatus();
      }));
  for (const Digest& blob : held) {
    RETURN_IF_ERROR(
        txn.Execute("DELETE FROM leases WHERE digest = $1 AND token = $2",
                    {Column(blob), token}));
  }
  return absl::OkStatus();
}

absl::Status Releases::Create(sql::Transaction& txn,
                              const CheckedRelease& release) {
  if (release.exists) return RequireRows(txn, kIsWholeRelease, {release.id});
  for (const Digest& tree : release.trees) {
    RETURN_IF_ERROR(InsertLink(txn, release.id, tree, /*is_directory=*/true));
  }
  RETURN_IF_ERROR(txn.Execute(
      "INSERT INTO releases (id, created_at, collected) VALUES ($1, $2, 0)"
      " ON CONFLICT (id) DO UPDATE SET collected = 0",
      {Column(release.id), Column(absl::Now())}));
  return RequireRows(txn, kIsTree, release.trees);
}

absl::Status Releases::CheckNotCollected(const Digest& id) {
  ASSIGN_OR_RETURN(
      const auto collected,
      WithRow(database_,
              "SELECT 1 FROM releases WHERE id = $1 AND collected = 1", {id}));
  if (collected.empty()) return absl::OkStatus();
  return NotFound("the files of release ", id.ShortHex(),
                  " were dropped by 'modcast gc'; publish them again");
}

}  // namespace modcast
