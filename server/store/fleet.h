#ifndef MODCAST_SERVER_STORE_FLEET_H_
#define MODCAST_SERVER_STORE_FLEET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "server/sql/sql.h"
#include "server/store/audit_chain.h"

namespace modcast {

// Records to add to the log. If `spool` is set they are from a host, as
// audit.proto's ReportRequest describes.
struct Batch {
  struct Holding {
    std::string host;
    std::string channel;
    int64_t generation = 0;
  };

  std::vector<NewRecord> records;
  std::string identity;
  std::string spool;
  int64_t number = 0;
  std::vector<std::string> running;
  std::vector<Holding> holdings;
};

struct FleetProcess {
  int64_t pid = 0;
  std::string user;
  std::string program;
  std::string ref;
  std::optional<Digest> release;
  absl::Time started;
  absl::Time vouched_at;
  std::string trouble;
  std::string trouble_detail;
  int64_t held_generation = 0;  // Of its channel, by its agent.
};

struct FleetHost {
  std::string name;
  std::string identity;
  std::string ref;
  std::optional<Digest> release;
  absl::Time seen;
  std::vector<FleetProcess> processes;  // Those that have not ended.
};

struct ImportCount {
  absl::Time time;  // The start of its interval.
  std::optional<Digest> release;
  int64_t modules = 0;
};

// Takes in what hosts tell, and knows who is there. Thread-safe.
class Fleet {
 public:
  explicit Fleet(sql::Database& database) : database_(database) {}

  // Adds the first `taken` of `batches`, or none. It takes at least one, and
  // stops at a budget, since all other changes wait meanwhile. A batch that was
  // added before is skipped. InvalidArgument if one of those taken is
  // malformed, or is a host's and too large.
  absl::Status Add(absl::Span<Batch* const> batches, size_t& taken);

  // The hosts and processes that were heard of since `time`, by name.
  absl::StatusOr<std::vector<FleetHost>> Hosts(absl::Time time);

  // For each `step`, a whole number of minutes, from `begin` on.
  absl::StatusOr<std::vector<ImportCount>> ImportCounts(absl::Time begin,
                                                        absl::Duration step);

  // Drops the hosts and counts that are older than `time`. A process that never
  // ended stays, since that is what marks its records as incomplete.
  absl::Status Forget(absl::Time time);

 private:
  sql::Database& database_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_FLEET_H_
