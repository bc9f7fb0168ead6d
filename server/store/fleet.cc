#include "server/store/fleet.h"

#include <algorithm>
#include <utility>

#include "release/names.h"
#include "server/store/values.h"

namespace modcast {
namespace {

// A transaction takes no further batch once it has this many entries, or rows
// for new sets.
constexpr size_t kBudget = 20'000;
// For one batch of a host. An agent ends a batch after the process that takes
// it past about 5,000 records or 100,000 names.
constexpr size_t kMaxReportedEntries = 50'000;
constexpr SetVolume kMaxReportedSets = {.names = 200'000, .bytes = 32 << 20};

size_t EntriesOf(const Batch& batch) {
  return batch.records.size() + batch.running.size() + batch.holdings.size();
}

// Long names count as several.
uint64_t RowsOf(const SetVolume& sets) {
  return std::max(sets.names, sets.bytes / 128);
}

int64_t MinuteOf(absl::Time time) { return absl::ToUnixSeconds(time) / 60; }

// The rows that one transaction's batches come to.
class Intake {
 public:
  Intake(sql::Transaction& txn, AuditChain& chain) : txn_(txn), chain_(chain) {}

  // Does all the reading, so that adding the batches takes no round trip.
  absl::Status Expect(absl::Span<Batch* const> batches) {
    std::vector<const AuditRecord*> records;
    sql::ParameterSets spools;
    for (const Batch* batch : batches) {
      for (const NewRecord& entry : batch->records)
        records.push_back(&entry.record);
      spools.push_back({batch->identity, sql::Blob{batch->spool}});
    }
    RETURN_IF_ERROR(chain_.Expect(records));
    return txn_.QueryEach(
        "SELECT last_number FROM spools WHERE token = $1 AND id = $2", spools,
        [&](size_t i, const sql::Row& row) {
          last_numbers_[{batches[i]->identity, batches[i]->spool}] =
              row.Integer(0);
          return absl::OkStatus();
        });
  }

  absl::Status Add(Batch& batch) {
    if (!batch.spool.empty()) {
      ASSIGN_OR_RETURN(const bool is_new, AdvanceSpool(batch));
      if (batch.number == 0) return NotePresence(batch);
      if (!is_new) return absl::OkStatus();
    }
    chain_.LimitNewSets(batch.spool.empty() ? std::nullopt
                                            : std::optional(kMaxReportedSets));
    for (NewRecord& entry : batch.records) {
      ASSIGN_OR_RETURN(const int64_t modules, chain_.Append(entry));
      const AuditRecord& record = entry.record;
      if (record.kind == "import") {
        imports_[{MinuteOf(record.time), record.release}] += modules;
      }
      if (record.process.empty()) continue;
      hosts_[{record.host, record.identity}] = &record;
      RETURN_IF_ERROR(NoteProcess(record, batch.spool));
    }
    return absl::OkStatus();
  }

  absl::Status Finish() {
    for (const auto& [key, record] : hosts_) {
      RETURN_IF_ERROR(txn_.Execute(
          "INSERT INTO hosts (name, token, ref, release_id, seen_at)"
          " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name, token)"
          " DO UPDATE SET ref = $3, release_id = $4, seen_at = $5",
          {key.first, key.second, record->ref, Column(record->release),
           Column(now_)}));
    }
    for (const auto& [key, modules] : imports_) {
      RETURN_IF_ERROR(
          txn_.Execute("INSERT INTO import_counts (minute, release_id, modules)"
                       " VALUES ($1, $2, $3) ON CONFLICT (minute, release_id)"
                       " DO UPDATE SET modules = import_counts.modules + $3",
                       {key.first, Column(key.second), modules}));
    }
    return absl::OkStatus();
  }

 private:
  // Returns whether the batch is one that has not been added.
  absl::StatusOr<bool> AdvanceSpool(const Batch& batch) {
    int64_t& last = last_numbers_[{batch.identity, batch.spool}];
    const bool is_new = batch.number > last;
    if (is_new) last = batch.number;
    RETURN_IF_ERROR(txn_.Execute(
        "INSERT INTO spools (token, id, last_number, seen_at)"
        " VALUES ($1, $2, $3, $4)"
        " ON CONFLICT (token, id) DO UPDATE SET last_number = $3, seen_at = $4",
        {batch.identity, sql::Blob{batch.spool}, last, Column(now_)}));
    return is_new;
  }

  absl::Status NotePresence(const Batch& batch) {
    const sql::Blob spool{batch.spool};
    for (const std::string& process : batch.running) {
      RETURN_IF_ERROR(
          txn_.Execute("UPDATE processes SET spool = $3"
                       " WHERE token = $1 AND id = $2 AND spool <> $3",
                       {batch.identity, sql::Blob{process}, spool}));
    }
    for (const Batch::Holding& holding : batch.holdings) {
      // Beside a long host name, a longer one would not fit PostgreSQL's index.
      RETURN_IF_ERROR(ChannelName::Parse(holding.channel).status());
      RETURN_IF_ERROR(txn_.Execute(
          "INSERT INTO holdings (token, spool, host, channel, generation)"
          " VALUES ($1, $2, $3, $4, $5)"
          " ON CONFLICT (token, spool, host, channel)"
          " DO UPDATE SET generation = $5",
          {batch.identity, spool, holding.host, holding.channel,
           holding.generation}));
    }
    return absl::OkStatus();
  }

  absl::Status NoteProcess(const AuditRecord& record,
                           const std::string& spool) {
    const sql::Blob id{record.process};
    if (record.last) {
      return txn_.Execute("DELETE FROM processes WHERE token = $1 AND id = $2",
                          {record.identity, id});
    }
    RETURN_IF_ERROR(txn_.Execute(
        "INSERT INTO processes (token, id, spool, host, user_name, pid,"
        " program, ref, release_id, started_at, trouble, trouble_detail)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, '', '')"
        " ON CONFLICT (token, id)"
        " DO UPDATE SET spool = $3, ref = $8, release_id = $9",
        {record.identity, id, sql::Blob{spool}, record.host, record.user,
         record.pid, record.program, record.ref, Column(record.release),
         Column(record.time)}));
    const bool failed =
        record.kind == "swap-failed" || record.kind == "restart-required";
    if (!failed && record.kind != "swap") return absl::OkStatus();
    return txn_.Execute(
        "UPDATE processes SET trouble = $3, trouble_detail = $4"
        " WHERE token = $1 AND id = $2",
        {record.identity, id, failed ? absl::string_view(record.kind) : "",
         failed ? absl::string_view(record.detail) : ""});
  }

  sql::Transaction& txn_;
  AuditChain& chain_;
  const absl::Time now_ = absl::Now();
  // By token and spool.
  std::map<std::pair<std::string, std::string>, int64_t> last_numbers_;
  std::map<std::pair<std::string, std::string>, const AuditRecord*> hosts_;
  std::map<std::pair<int64_t, std::optional<Digest>>, int64_t> imports_;
};

}  // namespace

absl::Status Fleet::Add(absl::Span<Batch* const> batches, size_t& taken) {
  size_t entries = 0;
  for (taken = 0; taken < batches.size() && entries < kBudget; ++taken) {
    const Batch& batch = *batches[taken];
    entries += 1 + EntriesOf(batch);
    if (batch.spool.empty() || EntriesOf(batch) <= kMaxReportedEntries)
      continue;
    ++taken;
    return Invalid("a batch may have ", kMaxReportedEntries,
                   " records, running processes and holdings together");
  }
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(AuditChain chain, AuditChain::Open(txn));
    Intake intake(txn, chain);
    const auto candidates = batches.first(taken);
    RETURN_IF_ERROR(intake.Expect(candidates));
    // Only now is it known which sets are new.
    for (taken = 0;
         taken < candidates.size() && RowsOf(chain.new_sets()) < kBudget;) {
      RETURN_IF_ERROR(intake.Add(*candidates[taken++]));
    }
    RETURN_IF_ERROR(intake.Finish());
    return chain.Close();
  });
}

absl::StatusOr<std::vector<FleetHost>> Fleet::Hosts(absl::Time time) {
  std::vector<FleetHost> hosts;
  RETURN_IF_ERROR(database_.Query(
      "SELECT h.name, h.token, h.ref, h.release_id, h.seen_at, p.pid,"
      " p.user_name, p.program, p.ref, p.release_id, p.started_at, p.seen_at,"
      " p.trouble, p.trouble_detail, p.generation FROM hosts h LEFT JOIN ("
      "  SELECT p.*, s.seen_at, g.generation FROM processes p"
      "  JOIN spools s ON s.token = p.token AND s.id = p.spool"
      "  LEFT JOIN holdings g ON g.token = p.token AND g.spool = p.spool"
      "   AND g.host = p.host AND g.channel = p.ref WHERE s.seen_at >= $1"
      " ) p ON p.host = h.name AND p.token = h.token"
      " WHERE h.seen_at >= $1 OR p.pid IS NOT NULL"
      " ORDER BY h.name, h.token, p.started_at, p.pid",
      {Column(time)}, [&](const sql::Row& row) {
        if (hosts.empty() || hosts.back().name != row.Bytes(0) ||
            hosts.back().identity != row.Bytes(1)) {
          hosts.push_back({row.String(0), row.String(1), row.String(2),
                           DigestAt(row, 3), TimeAt(row, 4)});
        }
        if (row.IsNull(5)) return absl::OkStatus();
        FleetHost& host = hosts.back();
        host.processes.push_back(
            {row.Integer(5), row.String(6), row.String(7), row.String(8),
             DigestAt(row, 9), TimeAt(row, 10), TimeAt(row, 11), row.String(12),
             row.String(13), row.IsNull(14) ? 0 : row.Integer(14)});
        host.seen = std::max(host.seen, host.processes.back().vouched_at);
        return absl::OkStatus();
      }));
  return hosts;
}

absl::StatusOr<std::vector<ImportCount>> Fleet::ImportCounts(
    absl::Time begin, absl::Duration step) {
  return database_.Select<ImportCount>(
      "SELECT (minute - $1) / $2 AS steps, release_id,"
      " CAST(sum(modules) AS BIGINT) FROM import_counts"
      " WHERE minute >= $1 GROUP BY steps, release_id"
      " ORDER BY steps, release_id",
      {MinuteOf(begin), absl::ToInt64Minutes(step)}, [&](const sql::Row& row) {
        return ImportCount{begin + row.Integer(0) * step, DigestAt(row, 1),
                           row.Integer(2)};
      });
}

absl::Status Fleet::Forget(absl::Time time) {
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    // PostgreSQL runs NOT IN over a large set in quadratic time.
    RETURN_IF_ERROR(txn.Execute(
        "DELETE FROM hosts WHERE (name, token) IN ("
        " SELECT name, token FROM hosts WHERE seen_at < $1"
        " EXCEPT SELECT p.host, p.token FROM processes p JOIN spools s"
        "  ON s.token = p.token AND s.id = p.spool WHERE s.seen_at >= $1)"
        " AND seen_at < $1",
        {Column(time)}));
    RETURN_IF_ERROR(txn.Execute(
        "DELETE FROM spools WHERE seen_at < $1 AND NOT EXISTS (SELECT 1"
        " FROM processes p"
        " WHERE p.token = spools.token AND p.spool = spools.id)",
        {Column(time)}));
    return txn.Execute("DELETE FROM import_counts WHERE minute < $1",
                       {MinuteOf(time)});
  });
}

}  // namespace modcast
