#include "server/store/audit_log.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <utility>

#include "server/store/audit_chain.h"
#include "server/store/values.h"

namespace modcast {
namespace {

AuditPosition ReadPosition(const sql::Row& row, int column) {
  return {row.Integer(column), DigestAt(row, column + 1).value_or(Digest())};
}

// Each condition that can use an index is spelt out, for the planner's sake.
// Given joins, one whose statistics lag may join the whole log for one page.
std::string SelectRecords(const RecordQuery& query) {
  const bool by_import_set = query.import_set != 0;
  const bool by_host = !by_import_set && !query.host.empty();
  const bool by_kind = !by_import_set && !query.kind.empty() &&
                       query.kind != "import" && !by_host;
  return absl::StrCat(
      "SELECT a.sequence, a.received_at, a.happened_at, a.kind, a.token,"
      " a.peer, a.host, a.user_name, a.pid, a.program, a.process, a.is_last,"
      " a.ref,"
      " (SELECT release_id FROM footprints WHERE id = a.footprint),"
      " (SELECT digest FROM module_sets"
      "  WHERE id = (SELECT set_id FROM footprints WHERE id = a.footprint)),"
      " a.detail, a.hash, a.footprint,"
      " (SELECT seen_at FROM spools WHERE token = a.token AND id ="
      "  (SELECT spool FROM processes"
      " WHERE token = a.token AND id = a.process))"
      " FROM audit_log a"
      " WHERE a.sequence BETWEEN $1 AND $2",
      by_import_set ? " AND a.footprint = $3" : " AND $3 = 0",
      by_host ? " AND a.host = $4" : " AND $4 IN ('', a.host)",
      by_kind ? " AND a.kind = $5 AND a.kind <> 'import'"
              : " AND $5 IN ('', a.kind)",
      " AND $6 IN ('', a.token) AND $7 IN ('', a.user_name)"
      " AND a.happened_at >= $8 AND a.happened_at < $9 ORDER BY a.sequence",
      query.newest_first ? " DESC" : "", " LIMIT $10");
}

ImportSet ReadImportSet(const sql::Row& row) {
  return {row.Integer(0), DigestAt(row, 1), DigestAt(row, 2)};
}

// The sets that have a name that fits `glob`. Takes the rows that it reads from
// `budget`, and gives up once that is negative.
absl::StatusOr<std::set<int64_t>> SetsWith(sql::Transaction& txn,
                                           const std::string& glob,
                                           int64_t& budget) {
  const std::string prefix = FixedPrefix(glob);
  std::set<int64_t> sets;
  // Steps from each name to the next, since a name is in many sets.
  for (std::string name = prefix; budget >= 0; --budget) {
    if (fnmatch(glob.c_str(), name.c_str(), 0) == 0) {
      RETURN_IF_ERROR(txn.Query(
          "SELECT set_id FROM module_set_members WHERE name = $1 LIMIT $2",
          {name, budget + 1}, [&](const sql::Row& row) {
            sets.insert(row.Integer(0));
            --budget;
            return absl::OkStatus();
          }));
    }
    if (prefix == glob) break;
    ASSIGN_OR_RETURN(auto next,
                     txn.SelectOne<std::string>(
                         "SELECT name FROM module_set_members WHERE name > $1"
                         " ORDER BY name LIMIT 1",
                         {name}, ReadString));
    if (!next || !next->starts_with(prefix)) break;
    name = *std::move(next);
  }
  return sets;
}

StoredRecord ReadRecord(const sql::Row& row) {
  StoredRecord stored{.record = {.sequence = row.Integer(0),
                                 .received = TimeAt(row, 1),
                                 .time = TimeAt(row, 2),
                                 .kind = row.String(3),
                                 .identity = row.String(4),
                                 .peer = row.String(5),
                                 .host = row.String(6),
                                 .user = row.String(7),
                                 .pid = row.Integer(8),
                                 .program = row.String(9),
                                 .process = row.String(10),
                                 .last = row.Integer(11) != 0,
                                 .ref = row.String(12),
                                 .release = DigestAt(row, 13),
                                 .modules = DigestAt(row, 14),
                                 .detail = row.String(15)},
                      .hash = DigestAt(row, 16).value_or(Digest()),
                      .import_set = row.Integer(17)};
  if (!row.IsNull(18)) stored.vouched_at = TimeAt(row, 18);
  return stored;
}

}  // namespace

absl::StatusOr<AuditExtent> AuditLog::Extent() {
  AuditExtent extent;
  RETURN_IF_ERROR(database_.Query(
      "SELECT pruned_sequence, pruned_hash, sequence, hash FROM audit_head", {},
      [&](const sql::Row& row) {
        extent = {ReadPosition(row, 0), ReadPosition(row, 2)};
        return absl::OkStatus();
      }));
  return extent;
}

absl::StatusOr<std::vector<StoredRecord>> AuditLog::Read(
    const RecordQuery& query, int64_t limit) {
  return database_.Select<StoredRecord>(
      SelectRecords(query),
      {query.first, query.last, query.import_set, query.host, query.kind,
       query.identity, query.user, Column(query.since), Column(query.until),
       limit},
      ReadRecord);
}

absl::StatusOr<News> AuditLog::NewsSince(int64_t sequence) {
  ASSIGN_OR_RETURN(const AuditExtent extent, Extent());
  News news{.head = extent.head.sequence};
  // It may have been pruned, or lost in a failover to an asynchronous standby.
  news.concerns_all = sequence < extent.start.sequence || sequence > news.head;
  if (news.concerns_all || sequence == news.head) return news;
  sql::ParameterSets kinds;
  for (const absl::string_view kind : kAnnouncedKinds) {
    kinds.push_back({kind, sequence, news.head});
  }
  RETURN_IF_ERROR(database_.QueryEach(
      "SELECT ref FROM audit_log WHERE kind = $1 AND kind <> 'import'"
      " AND sequence > $2 AND sequence <= $3",
      kinds, [&](size_t kind, const sql::Row& row) {
        const absl::string_view ref = row.Bytes(0);
        if (kAnnouncedKinds[kind] == "token") {
          news.concerns_all = true;
        } else if (!ref.empty()) {
          news.moved_channels.emplace(ref.substr(0, ref.find('@')));
        }
        return absl::OkStatus();
      }));
  return news;
}

absl::StatusOr<int64_t> AuditLog::FirstReceivedSince(absl::Time time) {
  // Times of receipt rise along the log, so they need no index.
  ASSIGN_OR_RETURN(const AuditExtent extent, Extent());
  int64_t low = extent.start.sequence + 1;
  int64_t high = extent.head.sequence + 1;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      ASSIGN_OR_RETURN(
          const auto received,
          txn.QueryInteger("SELECT received_at FROM audit_log"
                           " WHERE sequence >= $1 ORDER BY sequence LIMIT 1",
                           {middle}));
      if (received && *received < absl::ToUnixMicros(time)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return absl::OkStatus();
  }));
  return low;
}

absl::StatusOr<std::vector<ImportSet>> AuditLog::ImportSets() {
  return database_.Select<ImportSet>(
      "SELECT f.id, f.release_id, m.digest FROM footprints f"
      " LEFT JOIN module_sets m ON m.id = f.set_id",
      {}, ReadImportSet);
}

absl::StatusOr<std::optional<std::vector<Lead>>> AuditLog::Leads(
    const RecordQuery& query, const std::string& glob,
    const std::optional<Digest>& release, int64_t limit) {
  const std::string tables = absl::StrCat(
      " FROM footprints f WHERE ", glob.empty() ? "$1 = 0" : "f.set_id = $1",
      release ? " AND f.release_id = $2" : " AND length($2) = 0");
  const std::string count = absl::StrCat("SELECT count(*) FROM (SELECT 1",
                                         tables, " LIMIT $3 + 1) counted");
  // An import set's id is the sequence of its first record.
  const std::string select = absl::StrCat(
      "SELECT f.id, f.release_id,"
      " (SELECT digest FROM module_sets WHERE id = f.set_id),",
      query.newest_first
          ? " (SELECT max(sequence)"
          : " CASE WHEN f.id >= $3 THEN f.id ELSE (SELECT min(sequence)",
      " FROM audit_log WHERE footprint = f.id AND sequence BETWEEN $3 AND $4)",
      query.newest_first ? "" : " END", tables, " AND f.id <= $4");
  std::optional<std::vector<Lead>> leads;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    std::set<int64_t> sets = {0};
    if (!glob.empty()) {
      ASSIGN_OR_RETURN(sets, SetsWith(txn, glob, limit));
    }
    if (limit < 0) return absl::OkStatus();
    // A round trip counts several sets, and may overshoot by as many limits.
    constexpr size_t kSetsAtOnce = 16;
    sql::ParameterSets counted;
    sql::ParameterSets selected;
    for (const int64_t set : sets) {
      counted.push_back({set, Column(release), limit});
      selected.push_back({set, Column(release), query.first, query.last});
      if (counted.size() < kSetsAtOnce && set != *sets.rbegin()) continue;
      RETURN_IF_ERROR(txn.QueryEach(count, std::exchange(counted, {}),
                                    [&](size_t /*set*/, const sql::Row& row) {
                                      limit -= row.Integer(0);
                                      return absl::OkStatus();
                                    }));
      if (limit < 0) return absl::OkStatus();
    }
    leads.emplace();
    return txn.QueryEach(
        select, selected, [&](size_t /*set*/, const sql::Row& row) {
          if (!row.IsNull(3))
            leads->push_back({ReadImportSet(row), row.Integer(3)});
          return absl::OkStatus();
        });
  }));
  return leads;
}

absl::StatusOr<std::string> AuditLog::PackedSet(const Digest& digest) {
  ASSIGN_OR_RETURN(auto packed,
                   database_.SelectOne<std::string>(
                       "SELECT compressed FROM module_sets WHERE digest = $1",
                       {Column(digest)}, ReadString));
  if (!packed) return DataLoss("a set of modules is missing");
  return *std::move(packed);
}

absl::StatusOr<std::shared_ptr<const ModuleSet>> AuditLog::Set(
    const Digest& digest) {
  if (auto set = sets_.Find(digest)) return set;
  ASSIGN_OR_RETURN(const std::string packed, PackedSet(digest));
  ASSIGN_OR_RETURN(ModuleSet set, ModuleSet::Unpack(digest, packed));
  const size_t size = set.names().size() + 1;
  return sets_.Insert(digest, std::make_shared<const ModuleSet>(std::move(set)),
                      size);
}

absl::Status AuditLog::CheckSetIsIndexed(const Digest& digest) {
  ASSIGN_OR_RETURN(const auto set, Set(digest));
  sql::ParameterSets members;
  for (const std::string& name : set->names()) {
    members.push_back({name, Column(digest)});
  }
  return database_.Read([&](sql::Transaction& txn) {
    return txn.QueryEach(
        "SELECT $1 WHERE NOT EXISTS (SELECT 1 FROM module_set_members"
        " WHERE name = $1"
        " AND set_id = (SELECT id FROM module_sets WHERE digest = $2))",
        members, [](size_t /*set*/, const sql::Row& row) {
          return DataLoss("the index has lost an import of " + row.String(0));
        });
  });
}

absl::StatusOr<bool> AuditLog::Prune(absl::Time time) {
  constexpr int64_t kRecordsAtOnce = 20'000;
  ASSIGN_OR_RETURN(const int64_t first_kept, FirstReceivedSince(time));
  ASSIGN_OR_RETURN(const AuditExtent extent, Extent());
  const int64_t last =
      std::min(first_kept - 1, extent.start.sequence + kRecordsAtOnce);
  // Pruning a lone "prune" record would only put another in its place.
  if (last <= extent.start.sequence + 1) return false;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(AuditChain chain, AuditChain::Open(txn));
    ASSIGN_OR_RETURN(
        const auto pruned,
        txn.QueryInteger("SELECT pruned_sequence FROM audit_head", {}));
    // Another server has just pruned.
    if (pruned != extent.start.sequence) return absl::OkStatus();
    ASSIGN_OR_RETURN(
        const auto start,
        txn.SelectOne<AuditPosition>(
            "SELECT sequence, hash FROM audit_log WHERE sequence = $1", {last},
            [](const sql::Row& row) { return ReadPosition(row, 0); }));
    if (!start) return DataLoss("the audit log lacks a record to prune");
    NewRecord entry{.record = {.kind = "prune", .detail = start->ToString()}};
    RETURN_IF_ERROR(chain.AppendAndClose(std::move(entry)));
    RETURN_IF_ERROR(txn.Execute(
        "DELETE FROM audit_log WHERE sequence > $1 AND sequence <= $2",
        {extent.start.sequence, last}));
    RETURN_IF_ERROR(txn.Execute(
        "UPDATE audit_head SET pruned_sequence = $1, pruned_hash = $2",
        {last, Column(start->hash)}));
    // Those that went silent before then have no records left to mark.
    return txn.Execute(
        "DELETE FROM processes WHERE (token, spool) IN"
        " (SELECT token, id FROM spools WHERE seen_at < $1)",
        {Column(std::min(time, absl::Now() - absl::Hours(24)))});
  }));
  return true;
}

}  // namespace modcast
