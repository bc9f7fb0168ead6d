#include "server/store/collector.h"

#include <algorithm>
#include <string>
#include <utility>

#include "server/store/audit_chain.h"
#include "server/store/blobs.h"
#include "server/store/values.h"

namespace modcast {
namespace {

// A move is kept if it is among the last, or was replaced recently enough.
absl::StatusOr<std::vector<Digest>> Unwanted(sql::Transaction& txn,
                                             const CollectOptions& options) {
  // A host that has been silent for this long runs nothing any more.
  constexpr absl::Duration kLongestSilence = absl::Hours(7 * 24);
  if (options.keep_moves == 0 && options.keep_since == absl::InfiniteFuture())
    return std::vector<Digest>();
  return SelectDigests(
      txn,
      "WITH kept AS (SELECT release_id, canary_id FROM"
      " (SELECT release_id, canary_id, row_number() OVER newest AS place,"
      "   lag(moved_at) OVER newest AS replaced_at FROM moves"
      "   WINDOW newest AS (PARTITION BY channel ORDER BY generation DESC)) m"
      "  WHERE place = 1 OR place <= $1 OR replaced_at >= $2)"
      " SELECT id FROM releases WHERE collected = 0"
      " EXCEPT SELECT release_id FROM kept EXCEPT SELECT canary_id FROM kept"
      " EXCEPT SELECT p.release_id FROM processes p"
      "  JOIN spools s ON s.token = p.token AND s.id = p.spool"
      "  WHERE s.seen_at >= $3",
      {options.keep_moves, Column(options.keep_since),
       Column(absl::Now() - kLongestSilence)});
}

absl::StatusOr<std::vector<Digest>> DropReleases(sql::Transaction& txn,
                                                 const CollectOptions& options,
                                                 const Author& author) {
  AuditRecord record = author.record;
  record.kind = "collect";
  // From here on no channel moves, and no process is reported.
  ASSIGN_OR_RETURN(AuditChain chain, author.OpenChain(txn));
  ASSIGN_OR_RETURN(std::vector<Digest> ids, Unwanted(txn, options));
  for (const Digest& id : ids) {
    RETURN_IF_ERROR(txn.Execute(
        "UPDATE releases SET collected = 1 WHERE id = $1", {Column(id)}));
    RETURN_IF_ERROR(
        txn.Execute("DELETE FROM blob_links WHERE parent = $1", {Column(id)}));
  }
  RETURN_IF_ERROR(chain.AppendAndClose(std::move(record), ids));
  return ids;
}

constexpr absl::string_view kNothingHoldsIt =
    " NOT EXISTS (SELECT 1 FROM blob_links WHERE child = blobs.digest)"
    " AND NOT EXISTS (SELECT 1 FROM blob_chunks WHERE chunk = blobs.digest)"
    " AND NOT EXISTS (SELECT 1 FROM leases WHERE digest = blobs.digest)"
    " AND NOT EXISTS (SELECT 1 FROM releases WHERE id = blobs.digest)";

// Deletes those of `digests` that still nothing holds. If a publish takes hold
// of one at the same instant, a foreign key makes one of the two start again.
absl::Status Delete(sql::Database& database, absl::Span<const Digest> digests,
                    uint64_t& freed) {
  uint64_t bytes = 0;
  RETURN_IF_ERROR(database.Write([&](sql::Transaction& txn) {
    bytes = 0;
    return txn.QueryEach(
        absl::StrCat("DELETE FROM blobs WHERE digest = $1 AND", kNothingHoldsIt,
                     " RETURNING coalesce(length(compressed), 0)"),
        ForEach(digests), [&](size_t /*set*/, const sql::Row& row) {
          bytes += row.Integer(0);
          return absl::OkStatus();
        });
  }));
  freed += bytes;
  return absl::OkStatus();
}

// Goes through the blobs once. Returns whether it found any to delete.
absl::StatusOr<bool> Sweep(sql::Database& database, uint64_t& freed) {
  constexpr size_t kDeletedAtOnce = 250;
  bool found_any = false;
  std::string cursor;
  for (bool more = true; std::exchange(more, false);) {
    std::vector<Digest> loose;
    const std::string after = cursor;
    RETURN_IF_ERROR(database.Query(
        absl::StrCat("SELECT digest, CASE WHEN", kNothingHoldsIt,
                     " THEN 1 ELSE 0 END FROM (SELECT digest FROM blobs"
                     " WHERE digest > $1 ORDER BY digest LIMIT 2000) blobs"),
        {sql::Blob{after}}, [&](const sql::Row& row) -> absl::Status {
          more = true;
          cursor = std::max(cursor, row.String(0));
          if (row.Integer(1) == 0) return absl::OkStatus();
          ASSIGN_OR_RETURN(loose.emplace_back(),
                           Digest::FromBytes(row.Bytes(0)));
          return absl::OkStatus();
        }));
    for (size_t i = 0; i < loose.size(); i += kDeletedAtOnce) {
      found_any = true;
      RETURN_IF_ERROR(Delete(
          database, absl::MakeSpan(loose).subspan(i, kDeletedAtOnce), freed));
    }
  }
  return found_any;
}

}  // namespace

absl::StatusOr<Collected> Collect(sql::Database& database,
                                  const CollectOptions& options,
                                  const Author& author) {
  Collected collected;
  const auto choose = [&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(collected.releases,
                     options.dry_run ? Unwanted(txn, options)
                                     : DropReleases(txn, options, author));
    return absl::OkStatus();
  };
  if (options.dry_run) {
    RETURN_IF_ERROR(database.Read(choose));
    return collected;
  }
  RETURN_IF_ERROR(database.Write(choose));
  RETURN_IF_ERROR(database.Write(Blobs::EndExpiredLeases));
  // Each pass frees what the directories that it deleted held.
  for (bool again = true; again;) {
    ASSIGN_OR_RETURN(again, Sweep(database, collected.freed_bytes));
  }
  return collected;
}

}  // namespace modcast
