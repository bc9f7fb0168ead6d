#ifndef MODCAST_SERVER_AUDIT_AUDIT_WRITER_H_
#define MODCAST_SERVER_AUDIT_AUDIT_WRITER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/store/store.h"

namespace modcast {

// Writes to the audit log, and keeps it to its retention. All that arrives
// during one commit shares the next, as far as its budget goes, so many callers
// cost one sync. A commit has a budget because moves, yanks and revocations
// wait while records are written. Destruction writes what is left. Thread-safe.
class AuditWriter {
 public:
  using Done = std::function<void(const absl::Status&)>;

  // Without `retention`, everything is kept.
  AuditWriter(Store& store, std::optional<absl::Duration> retention);
  ~AuditWriter();

  // Calls `done`, on the writer's thread, once the batch is on disk or has
  // failed. A host sends a failed batch again; the server's own is counted, and
  // a gap is recorded.
  void Add(Batch batch, Done done) ABSL_LOCKS_EXCLUDED(mu_);
  void Add(NewRecord record, Done done);
  std::shared_future<absl::Status> Add(NewRecord record);

  // Anyone can cause these, so the same ones within a second become one record,
  // with their number, and so do all beyond an allowance.
  void AddRefusal(AuditRecord record) ABSL_LOCKS_EXCLUDED(mu_);

  // Has `listener` called after each write, and once a second, on the
  // writer's thread. Null removes it.
  void SetListener(std::function<void()> listener) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Job {
    Batch batch;
    Done done;  // May be null.
  };
  struct Refusals {
    AuditRecord first;
    int64_t count = 0;
  };

  static constexpr int kRefusalBurst = 500;

  void Loop() ABSL_LOCKS_EXCLUDED(mu_);
  void QueueRefusals() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Finishes the first of `jobs`, at least one, and returns how many.
  size_t Write(absl::Span<Job> jobs);
  // Puts `rest` back, with the jobs of the token that has just had a turn last.
  void Requeue(absl::Span<Job> rest, const std::string& token)
      ABSL_LOCKS_EXCLUDED(mu_);
  void WriteGap();
  void Tidy();

  Store& store_;
  const std::optional<absl::Duration> retention_;
  // These two belong to the thread.
  int64_t lost_ = 0;
  absl::Time next_tidy_ = absl::InfinitePast();

  absl::Mutex mu_;
  absl::CondVar changed_;
  std::vector<Job> queue_ ABSL_GUARDED_BY(mu_);
  std::map<std::string, Refusals> refusals_ ABSL_GUARDED_BY(mu_);
  // How many more refusals may get records of their own: of callers without a
  // token, and with one. Each grows by one a second.
  std::array<int, 2> refusal_allowances_ ABSL_GUARDED_BY(mu_) = {kRefusalBurst,
                                                                 kRefusalBurst};
  std::function<void()> listener_ ABSL_GUARDED_BY(mu_);
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  std::jthread thread_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_AUDIT_AUDIT_WRITER_H_
