#ifndef MODCAST_CLIENT_FETCH_INSTALL_JOB_H_
#define MODCAST_CLIENT_FETCH_INSTALL_JOB_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/types/span.h"
#include "client/cache/staged_unit.h"
#include "client/choose/upstream.h"

namespace modcast {

// What the jobs that were started together share.
struct InstallBatch {
  Digest release;
  absl::StatusOr<std::shared_ptr<Upstream>> upstream;
  std::shared_ptr<Preload> preload;  // Of that upstream; may be null.
  // Until it is set, the work runs at idle priority.
  std::atomic<bool> urgent = false;
};

// One unit, from the first request for it until it is visible or has failed.
// Thread-safe.
class InstallJob {
 public:
  // `on_end` runs before anyone who waits is woken.
  InstallJob(const CacheLayout& layout, std::shared_ptr<View> view, size_t unit,
             std::shared_ptr<InstallBatch> batch, std::function<void()> on_end);

  InstallBatch& batch() const { return *batch_; }
  uint64_t size() const { return size_; }
  uint64_t bytes_done() const;
  bool downloaded() const { return received_ > 0; }
  bool waits_for_network() const { return wants_bundle_; }

  // Nothing if the job is still under way after `timeout`.
  std::optional<absl::Status> Wait(absl::Duration timeout) const;

  // For those who do the work. Each tree must be ended once; the last one to
  // end commits the unit, after which staged() is gone.
  StagedUnit& staged() { return *staged_; }
  void NoteWantsBundle() { wants_bundle_ = true; }
  void AddReceived(uint64_t bytes) { received_ += bytes; }
  void EndTree(const absl::Status& status) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  const uint64_t size_;
  const std::shared_ptr<InstallBatch> batch_;
  const std::function<void()> on_end_;
  std::unique_ptr<StagedUnit> staged_;
  std::atomic<uint64_t> received_ = 0;
  std::atomic<bool> wants_bundle_ = false;
  mutable absl::Mutex mu_;
  size_t trees_left_ ABSL_GUARDED_BY(mu_);
  absl::Status status_ ABSL_GUARDED_BY(mu_);
  absl::Notification ended_;
};

// One tree of a job.
struct InstallTask {
  std::shared_ptr<InstallJob> job;
  size_t tree;
};

// Stages and ends `tasks`, all of one batch, over one stream.
void RunLane(absl::Span<const InstallTask> tasks);

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_INSTALL_JOB_H_
