#include "server/store/claims.h"

#include <vector>

#include "release/tree_walk.h"
#include "server/store/values.h"

namespace modcast {

absl::Status BlobAbsent(const Digest& blob) {
  return absl::FailedPreconditionError(
      absl::StrCat("blob ", blob.Hex(), " has not been uploaded"));
}

absl::StatusOr<bool> Claims::CanRead(const Digest& blob, bool as_directory) {
  if (identity_.Has(Permission::kAdmin)) return true;
  if (const auto it = readable_.find({blob, as_directory});
      it != readable_.end())
    return it->second;
  bool readable = false;
  RETURN_IF_ERROR(
      txn_.Query("SELECT channel FROM moves WHERE release_id = $1"
                 " UNION SELECT channel FROM moves WHERE canary_id = $1",
                 {Column(blob)}, [&](const sql::Row& row) {
                   readable |= identity_.CheckChannel(row.String(0)).ok();
                   return absl::OkStatus();
                 }));
  // A directory or manifest that names it, or a large blob that it is a chunk
  // of.
  std::vector<std::pair<Digest, bool>> holders;
  RETURN_IF_ERROR(txn_.Query(
      "SELECT parent, 1 FROM blob_links WHERE child = $1 AND is_directory >= $2"
      " UNION ALL SELECT digest, 0 FROM blob_chunks WHERE chunk = $1 AND $2 = "
      "0",
      {Column(blob), int64_t{as_directory}},
      [&](const sql::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(const Digest holder, Digest::FromBytes(row.Bytes(0)));
        holders.emplace_back(holder, row.Integer(1) != 0);
        return absl::OkStatus();
      }));
  for (size_t i = 0; i < holders.size() && !readable; ++i) {
    ASSIGN_OR_RETURN(readable, CanRead(holders[i].first, holders[i].second));
  }
  return readable_[{blob, as_directory}] = readable;
}

absl::StatusOr<bool> Claims::CanUse(const Digest& blob) {
  if (identity_.Has(Permission::kAdmin)) return true;
  ASSIGN_OR_RETURN(
      const auto leased,
      txn_.QueryInteger("SELECT 1 FROM leases WHERE digest = $1 AND token = $2",
                        {Column(blob), identity_.name}));
  if (leased) return true;
  return CanRead(blob);
}

absl::Status Claims::Check(const Digest& blob) {
  ASSIGN_OR_RETURN(const bool usable, CanUse(blob));
  return usable ? absl::OkStatus() : BlobAbsent(blob);
}

absl::Status Claims::CheckAll(const Release& release, DirectorySource& trees) {
  const auto visit =
      [&](const std::string& /*path*/,
          absl::Span<const Occurrence> found) -> absl::StatusOr<bool> {
    const Node& node = *found[0].node;
    if (node.is_symlink() || node == Node::EmptyDirectory()) return false;
    RETURN_IF_ERROR(Check(node.digest));
    if (node.is_file()) return false;
    // Uploading a directory proves nothing about what it names.
    ASSIGN_OR_RETURN(const bool readable,
                     CanRead(node.digest, /*as_directory=*/true));
    return !readable;
  };
  if (identity_.Has(Permission::kAdmin)) return absl::OkStatus();
  for (const Distribution& distribution : release.distributions()) {
    for (const Node& root : distribution.Trees())
      RETURN_IF_ERROR(WalkTrees({root}, trees, visit));
  }
  return absl::OkStatus();
}

}  // namespace modcast
