#include "server/store/collector.h"

#include <string>
#include <utility>

#include "server/store/audit_chain.h"
#include "server/store/values.h"

namespace modcast {
namespace {

// A move is kept if it is among the last, or was replaced recently enough.
absl::StatusOr<std::vector<Digest>> Unwanted(sql::Transaction& txn,
                                             const CollectOptions& options) {
  // A host that has been silent for this long runs nothing any more.
  constexpr absl::Duration kLongestSilence = absl::Hours(7 * 24);
  std::vector<Digest> ids;
  if (options.keep_moves == 0 && options.keep_since == absl::InfiniteFuture())
    return ids;
  RETURN_IF_ERROR(txn.Query(
      "WITH kept AS (SELECT release_id, canary_id FROM (SELECT release_id, "
      "canary_id,"
      "   row_number() OVER newest AS place, lag(moved_at) OVER newest AS "
      "replaced_at"
      "   FROM moves WINDOW newest AS (PARTITION BY channel ORDER BY "
      "generation DESC)) m"
      "  WHERE place = 1 OR place <= $1 OR replaced_at >= $2)"
      " SELECT id FROM releases WHERE collected = 0"
      " EXCEPT SELECT release_id FROM kept EXCEPT SELECT canary_id FROM kept"
      " EXCEPT SELECT p.release_id FROM processes p"
      "  JOIN spools s ON s.token = p.token AND s.id = p.spool WHERE s.seen_at "
      ">= $3",
      {options.keep_moves, Column(options.keep_since),
       Column(absl::Now() - kLongestSilence)},
      [&](const sql::Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(ids.emplace_back(), Digest::FromBytes(row.Bytes(0)));
        return absl::OkStatus();
      }));
  return ids;
}

absl::Status DropReleases(sql::Transaction& txn, const std::vector<Digest>& ids,
                          AuditRecord record) {
  record.kind = "collect";
  ASSIGN_OR_RETURN(AuditChain chain, AuditChain::Open(txn));
  for (const Digest& id : ids) {
    record.release = id;
    NewRecord entry{.record = record};
    RETURN_IF_ERROR(chain.Append(entry).status());
    RETURN_IF_ERROR(txn.Execute(
        "UPDATE releases SET collected = 1 WHERE id = $1", {Column(id)}));
    RETURN_IF_ERROR(
        txn.Execute("DELETE FROM blob_links WHERE parent = $1", {Column(id)}));
  }
  RETURN_IF_ERROR(txn.Execute("DELETE FROM leases WHERE expires_at < $1",
                              {Column(absl::Now())}));
  return chain.Close();
}

// Deletes some of the blobs after `cursor` that nothing holds, and moves the
// cursor past them. Returns how many.
absl::StatusOr<size_t> SweepSome(sql::Transaction& txn, std::string& cursor,
                                 uint64_t& freed) {
  std::vector<std::string> digests;
  RETURN_IF_ERROR(txn.Query(
      "SELECT digest, coalesce(length(compressed), 0) FROM blobs b WHERE "
      "digest > $1"
      " AND NOT EXISTS (SELECT 1 FROM blob_links WHERE child = b.digest)"
      " AND NOT EXISTS (SELECT 1 FROM blob_chunks WHERE chunk = b.digest)"
      " AND NOT EXISTS (SELECT 1 FROM leases WHERE digest = b.digest)"
      " AND NOT EXISTS (SELECT 1 FROM releases WHERE id = b.digest)"
      " ORDER BY digest LIMIT 2000",
      {sql::Blob{cursor}}, [&](const sql::Row& row) {
        digests.push_back(row.String(0));
        freed += row.Integer(1);
        return absl::OkStatus();
      }));
  for (const std::string& digest : digests) {
    RETURN_IF_ERROR(txn.Execute("DELETE FROM blobs WHERE digest = $1",
                                {sql::Blob{digest}}));
    cursor = digest;
  }
  return digests.size();
}

}  // namespace

absl::StatusOr<Collected> Collect(sql::Database& database, Releases& releases,
                                  const CollectOptions& options,
                                  AuditRecord record) {
  const auto write = [&](sql::Database::Body body) {
    const absl::WriterMutexLock lock(&releases.collection_lock());
    return database.Write(body);
  };
  Collected collected;
  RETURN_IF_ERROR(write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(collected.releases, Unwanted(txn, options));
    return options.dry_run ? absl::OkStatus()
                           : DropReleases(txn, collected.releases, record);
  }));
  // Each pass frees what the directories that it deleted held.
  for (bool deleted_any = !options.dry_run;
       std::exchange(deleted_any, false);) {
    std::string cursor;
    for (size_t deleted = 1; deleted > 0; deleted_any |= deleted > 0) {
      RETURN_IF_ERROR(write([&](sql::Transaction& txn) -> absl::Status {
        ASSIGN_OR_RETURN(deleted,
                         SweepSome(txn, cursor, collected.freed_bytes));
        return absl::OkStatus();
      }));
    }
  }
  return collected;
}

}  // namespace modcast
