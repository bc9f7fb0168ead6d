#ifndef MODCAST_CLIENT_AUDIT_SPOOL_H_
#define MODCAST_CLIENT_AUDIT_SPOOL_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/audit/process_log.h"
#include "modcast/v1/audit.pb.h"

namespace modcast {

// The batches of records that the server has not acknowledged, oldest first.
//
// A batch never changes, and is stored together with the progress that it makes
// in the processes' logs. So wherever the agent is killed, each entry ends up
// in exactly one batch, and the server knows a batch that it has had.
class Spool {
 public:
  using Sender = absl::FunctionRef<absl::Status(const v1::ReportRequest&)>;

  // Takes up what an earlier agent left in `directory`, for the logs in `logs`.
  static absl::StatusOr<Spool> Open(fs::path directory, fs::path logs);

  // Names this agent's series of batches.
  const std::string& id() const { return id_; }
  uint64_t size_on_disk() const { return size_; }

  // With a full disk the batch is kept in memory, and the logs stay as they are
  // until it has been sent, or there is room.
  void Add(const std::vector<ToldRecord>& records,
           std::vector<LogProgress> progress);

  // Sends batches until one fails. Counts in `lost` the batches that were
  // damaged, or that the server will never take.
  absl::Status Drain(Sender send, int64_t& lost);

  // Syncs the batches that are left, and lets go of their entries in the logs.
  // A batch that is sent at once never needs this.
  void Persist();

 private:
  struct Batch {
    fs::path path;
    uint64_t size = 0;
    std::vector<LogProgress> unapplied;
    std::optional<std::string> unwritten;
  };

  Spool(fs::path directory, fs::path logs);

  void ApplyProgress(Batch& batch) const;

  fs::path directory_;
  fs::path logs_;
  std::string id_;
  int64_t last_number_ = 0;
  uint64_t last_file_ = 0;
  uint64_t size_ = 0;
  std::deque<Batch> batches_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AUDIT_SPOOL_H_
