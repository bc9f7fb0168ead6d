#ifndef MODCAST_CLIENT_AUDIT_REPORTER_H_
#define MODCAST_CLIENT_AUDIT_REPORTER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/audit/process_log.h"
#include "client/audit/spool.h"
#include "client/cache/cache_layout.h"
#include "client/remote/server.h"

namespace modcast {

struct ReporterOptions {
  fs::path directory;        // Of the upstream.
  std::string host;          // For the records of gaps.
  uint64_t spool_limit = 0;  // In bytes on disk.
  // Is told when the server refuses the token.
  std::function<void(const absl::Status&)> on_refusal;
};

// Tells one server, with one token, what this host's processes do. It does so
// in the background, for as long as the agent lives. Thread-safe.
class Reporter {
 public:
  Reporter(std::shared_ptr<Server> server, ReporterOptions options);
  ~Reporter();

  // Where processes are to put their logs.
  const fs::path& logs() const { return logs_; }

  // Returns once all that has been logged so far has been sent, or could not
  // be, or at `deadline`.
  void Flush(absl::Time deadline) ABSL_LOCKS_EXCLUDED(mu_);

  // Records a gap for a process that could not make a log.
  void NoteUnlogged(std::string detail) ABSL_LOCKS_EXCLUDED(mu_);

  // Says that `host` has fetched the release of a channel's move.
  void NoteHolding(const std::string& host, const std::string& channel,
                   int64_t generation) ABSL_LOCKS_EXCLUDED(mu_);

  bool has_processes() const ABSL_LOCKS_EXCLUDED(mu_);
  // Whether a process that runs as `host` follows `channel`.
  bool IsFollowed(const std::string& host, const std::string& channel) const
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  using HostAndChannel = std::pair<std::string, std::string>;

  void Loop() ABSL_LOCKS_EXCLUDED(mu_);
  void Step(Spool& spool, bool urgent) ABSL_LOCKS_EXCLUDED(mu_);
  void PollLogs() ABSL_LOCKS_EXCLUDED(mu_);
  void Harvest(Spool& spool, absl::Time cutoff) ABSL_LOCKS_EXCLUDED(mu_);
  absl::Status Send(const v1::ReportRequest& request);
  absl::Status SendHeartbeat(const Spool& spool) ABSL_LOCKS_EXCLUDED(mu_);

  const ReporterOptions options_;
  const fs::path logs_;

  // These belong to the thread.
  const std::shared_ptr<Server> server_;
  std::map<std::string, ProcessLog> processes_;
  // Logs that are spooled, and not yet removed.
  std::set<std::string> finished_;
  int64_t lost_batches_ = 0;
  absl::Time next_try_ = absl::InfinitePast();
  absl::Time next_harvest_ = absl::InfinitePast();
  absl::Time next_heartbeat_ = absl::InfinitePast();
  absl::Duration heartbeat_interval_ = absl::Seconds(30);

  mutable absl::Mutex mu_;
  absl::CondVar changed_;
  absl::Time step_started_ ABSL_GUARDED_BY(mu_) = absl::InfiniteFuture();
  uint64_t flushes_asked_ ABSL_GUARDED_BY(mu_) = 0;
  uint64_t flushes_done_ ABSL_GUARDED_BY(mu_) = 0;
  // Counts, by detail.
  std::map<std::string, int64_t> gaps_ ABSL_GUARDED_BY(mu_);
  std::set<HostAndChannel> followed_ ABSL_GUARDED_BY(mu_);
  std::map<HostAndChannel, int64_t> holdings_ ABSL_GUARDED_BY(mu_);
  bool holdings_changed_ ABSL_GUARDED_BY(mu_) = false;
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  std::jthread thread_;
};

// One Reporter for each server and token that the agent has been shown. Tokens
// are never stored, so records wait until their token is next used.
// Thread-safe.
class Reporters {
 public:
  explicit Reporters(CacheLayout layout) : layout_(std::move(layout)) {}

  // Starts it, with this connection and these settings, if it is not running.
  Reporter& For(const std::shared_ptr<Server>& server, const Settings& settings,
                std::function<void(const absl::Status&)> on_refusal)
      ABSL_LOCKS_EXCLUDED(mu_);

  bool has_processes() const ABSL_LOCKS_EXCLUDED(mu_);
  void FlushAll(absl::Time deadline) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  const CacheLayout layout_;
  mutable absl::Mutex mu_;
  std::map<Digest, Reporter> reporters_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AUDIT_REPORTER_H_
