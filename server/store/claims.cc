#include "server/store/claims.h"

#include <vector>

#include "release/tree_walk.h"
#include "server/store/values.h"

namespace modcast {

absl::Status BlobAbsent(const Digest& blob) {
  return FailedPrecondition("blob ", blob.Hex(), " has not been uploaded");
}

absl::Status Claims::Load(absl::Span<const Digest> blobs) {
  std::vector<Digest> unknown;
  for (const Digest& blob : blobs) {
    if (facts_.try_emplace(blob).second) unknown.push_back(blob);
  }
  enum Tie : int64_t { kFileIn, kDirectoryIn, kChunkOf, kChannel, kLease };
  sql::ParameterSets sets = ForEach(unknown);
  for (auto& set : sets) set.emplace_back(identity_.name);
  return txn_.QueryEach(
      "SELECT is_directory, parent, '' FROM blob_links WHERE child = $1"
      " UNION ALL SELECT 2, digest, '' FROM blob_chunks WHERE chunk = $1"
      " UNION ALL SELECT 3, $1, channel FROM moves WHERE release_id = $1"
      " UNION ALL SELECT 3, $1, channel FROM moves WHERE canary_id = $1"
      " UNION ALL SELECT 4, $1, '' FROM leases"
      " WHERE digest = $1 AND token = $2",
      sets, [&](size_t i, const sql::Row& row) -> absl::Status {
        Facts& facts = facts_[unknown[i]];
        const int64_t tie = row.Integer(0);
        if (tie == kLease) {
          facts.leased = true;
        } else if (tie == kChannel) {
          facts.in_channel |= identity_.CheckChannel(row.String(2)).ok();
        } else {
          ASSIGN_OR_RETURN(const Digest holder,
                           Digest::FromBytes(row.Bytes(1)));
          facts.holders.push_back(
              {holder, tie != kChunkOf, tie == kDirectoryIn});
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<bool> Claims::CanRead(const Digest& blob, bool as_directory) {
  if (identity_.Has(Permission::kAdmin)) return true;
  if (const auto it = readable_.find({blob, as_directory});
      it != readable_.end())
    return it->second;
  RETURN_IF_ERROR(Load({blob}));
  const Facts& facts = facts_[blob];
  bool readable = facts.in_channel;
  for (const Holder& holder : facts.holders) {
    if (readable) break;
    if (as_directory && !holder.has_it_as_directory) continue;
    ASSIGN_OR_RETURN(readable, CanRead(holder.digest, holder.is_directory));
  }
  return readable_[{blob, as_directory}] = readable;
}

absl::StatusOr<std::vector<Digest>> Claims::Unusable(
    absl::Span<const Digest> blobs) {
  // The lists of holders can be long, so they are not kept for all at once.
  constexpr size_t kBlobsAtOnce = 1000;
  std::vector<Digest> unusable;
  if (identity_.Has(Permission::kAdmin)) return unusable;
  for (size_t done = 0; done < blobs.size(); done += kBlobsAtOnce) {
    if (facts_.size() >= kBlobsAtOnce) facts_.clear();
    const auto some = blobs.subspan(done, kBlobsAtOnce);
    RETURN_IF_ERROR(Load(some));
    for (const Digest& blob : some) {
      if (facts_[blob].leased) continue;
      ASSIGN_OR_RETURN(const bool readable, CanRead(blob));
      if (!readable) unusable.push_back(blob);
    }
  }
  return unusable;
}

absl::Status Claims::Check(absl::Span<const Digest> blobs) {
  ASSIGN_OR_RETURN(const std::vector<Digest> unusable, Unusable(blobs));
  return unusable.empty() ? absl::OkStatus() : BlobAbsent(unusable[0]);
}

absl::Status Claims::CheckAll(const Release& release, DirectorySource& trees) {
  std::vector<Digest> files;
  const auto visit =
      [&](const std::string& /*path*/,
          absl::Span<const Occurrence> found) -> absl::StatusOr<bool> {
    const Node& node = *found[0].node;
    if (node.is_symlink() || node == Node::EmptyDirectory()) return false;
    if (node.is_file()) {
      files.push_back(node.digest);
      return false;
    }
    RETURN_IF_ERROR(Check({node.digest}));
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
  return Check(files);
}

}  // namespace modcast
