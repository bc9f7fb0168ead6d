#ifndef MODCAST_SERVER_STORE_AUDIT_LOG_H_
#define MODCAST_SERVER_STORE_AUDIT_LOG_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "release/audit_record.h"
#include "server/sql/sql.h"

namespace modcast {

struct StoredRecord {
  AuditRecord record;
  Digest hash;
  int64_t import_set = 0;
  // If its process has not ended: when that was last vouched for.
  std::optional<absl::Time> vouched_at;
};

// A release and a set of modules that some records have. The schema calls it a
// footprint: that is the name of its table, and of the column that refers to
// it.
struct ImportSet {
  int64_t id = 0;
  std::optional<Digest> release;
  std::optional<Digest> modules;
};

// An import set, and the first sequence that a search can meet it at.
struct Lead {
  ImportSet import_set;
  int64_t sequence = 0;
};

struct AuditExtent {
  AuditPosition start;  // The last record that was pruned.
  AuditPosition head;
};

// What a stretch of the log means for open streams.
struct News {
  int64_t head = 0;  // The sequence at which the stretch ends.
  std::set<std::string> moved_channels;
  // A token changed, or the stretch is not all there.
  bool concerns_all = false;
};

// Which records to read. Empty fields match all.
struct RecordQuery {
  int64_t first = 1;  // Sequences; both are included.
  int64_t last = INT64_MAX;
  bool newest_first = false;
  int64_t import_set = 0;
  std::string host;
  std::string identity;
  std::string user;
  std::string kind;
  absl::Time since = absl::InfinitePast();
  absl::Time until = absl::InfiniteFuture();
};

// What every name that fits `glob` starts with.
inline std::string FixedPrefix(const std::string& glob) {
  return glob.substr(0, glob.find_first_of("*?[\\"));
}

// Reads and prunes the log that AuditChain writes. Thread-safe.
class AuditLog {
 public:
  explicit AuditLog(sql::Database& database) : database_(database) {}

  absl::StatusOr<AuditExtent> Extent();
  absl::StatusOr<std::vector<StoredRecord>> Read(const RecordQuery& query,
                                                 int64_t limit);
  // Of the records after `sequence`. It reads only those that are announced.
  absl::StatusOr<News> NewsSince(int64_t sequence);
  // The first sequence that was received at or after `time`.
  absl::StatusOr<int64_t> FirstReceivedSince(absl::Time time);

  absl::StatusOr<std::vector<ImportSet>> ImportSets();
  // The import sets with records in the range of `query`, whose set has a name
  // that fits `glob` (any for ""), and that are of `release` if it is given.
  // Nothing if finding them would take more than `limit` rows of an index.
  absl::StatusOr<std::optional<std::vector<Lead>>> Leads(
      const RecordQuery& query, const std::string& glob,
      const std::optional<Digest>& release, int64_t limit);

  absl::StatusOr<std::string> PackedSet(const Digest& digest);
  absl::StatusOr<std::shared_ptr<const ModuleSet>> Set(const Digest& digest);
  // DataLoss unless Leads() finds the set under each of its names.
  absl::Status CheckSetIsIndexed(const Digest& digest);

  // Removes some of the oldest records received before `time`, and appends a
  // "prune" record that says so. Returns whether it removed any.
  absl::StatusOr<bool> Prune(absl::Time time);

 private:
  static constexpr size_t kCachedNames = 500'000;

  sql::Database& database_;
  LruCache<Digest, const ModuleSet> sets_{kCachedNames};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_AUDIT_LOG_H_
