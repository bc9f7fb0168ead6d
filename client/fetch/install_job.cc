#include "client/fetch/install_job.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/threads.h"
#include "client/remote/download.h"
#include "release/bundle.h"

namespace modcast {
namespace {

// Only the work on bytes is niced. The thread that waits for the network is
// not, because gRPC may have it poll for other calls too.
absl::Status AtBatchPriority(const InstallTask& task,
                             absl::FunctionRef<absl::Status()> work) {
  return task.job->batch().urgent ? work() : RunAtIdlePriority(work);
}

// One try at each of some tasks.
class Pass {
 public:
  explicit Pass(bool reuse) : reuse_(reuse) {}

  // Ends every task but those that it returns: their bases were damaged.
  std::vector<InstallTask> Run(absl::Span<const InstallTask> tasks) {
    std::vector<Started> local;
    std::vector<Started> remote;
    for (const InstallTask& task : tasks) {
      const auto staged = task.job->staged().Begin(task.tree, reuse_);
      if (!staged.ok()) {
        task.job->EndTree(staged.status());
      } else {
        ((*staged)->needs_bundle() ? remote : local).push_back({task, *staged});
      }
    }
    if (!remote.empty()) Download(remote);
    for (const Started& started : local) Finish(started);
    return std::move(again_);
  }

 private:
  struct Started {
    InstallTask task;
    StagedTree* tree;
    absl::Status status;   // Of the bytes so far.
    uint64_t skipped = 0;  // The bytes that came after its base proved damaged.
  };

  void Download(std::vector<Started>& all) {
    std::vector<WantedBundle> wanted;
    for (const auto& [task, tree, status, skipped] : all) {
      task.job->NoteWantsBundle();
      wanted.push_back({task.job->staged().tree(task.tree).digest});
      if (const auto& base = tree->base())
        wanted.back().base = base->root.digest;
    }
    size_t ended = 0;
    const auto consume = [&](size_t index, absl::string_view bytes, bool last) {
      Started& started = all[index];
      started.task.job->AddReceived(bytes.size());
      if (started.status.ok()) {
        started.status = AtBatchPriority(
            started.task, [&] { return started.tree->Consume(bytes); });
      } else if ((started.skipped += bytes.size()) >
                 MaxBundleSize(
                     started.task.job->staged().tree(started.task.tree))) {
        return DataLoss("a download is too long");
      }
      if (!started.status.ok() && !absl::IsAborted(started.status)) {
        return started.status;
      }
      if (last) Finish(all[ended++]);
      return absl::OkStatus();
    };
    const InstallBatch& batch = all[0].task.job->batch();
    absl::Status status = batch.upstream.status();
    if (status.ok()) {
      Upstream& upstream = **batch.upstream;
      status = DownloadBundles(upstream.server(), batch.release, wanted,
                               batch.preload.get(), consume);
      status = upstream.chooser().NoteFailure(batch.release, status);
    }
    for (; ended < all.size(); ++ended) all[ended].task.job->EndTree(status);
  }

  void Finish(const Started& started) {
    absl::Status status = started.status;
    if (status.ok()) {
      status =
          AtBatchPriority(started.task, [&] { return started.tree->Finish(); });
    }
    if (reuse_ && absl::IsAborted(status)) {
      again_.push_back(started.task);
    } else {
      started.task.job->EndTree(status);
    }
  }

  const bool reuse_;
  std::vector<InstallTask> again_;
};

}  // namespace

InstallJob::InstallJob(const CacheLayout& layout, std::shared_ptr<View> view,
                       size_t unit, std::shared_ptr<InstallBatch> batch,
                       std::function<void()> on_end)
    : size_(view->plan().units()[unit].size),
      batch_(std::move(batch)),
      on_end_(std::move(on_end)),
      staged_(std::make_unique<StagedUnit>(layout, std::move(view), unit)),
      trees_left_(staged_->tree_count()) {}

uint64_t InstallJob::bytes_done() const {
  return ended_.HasBeenNotified() ? size_
                                  : std::min<uint64_t>(received_, size_);
}

std::optional<absl::Status> InstallJob::Wait(absl::Duration timeout) const {
  if (!ended_.WaitForNotificationWithTimeout(timeout)) return std::nullopt;
  const absl::MutexLock lock(&mu_);
  return status_;
}

void InstallJob::EndTree(const absl::Status& status) {
  {
    const absl::MutexLock lock(&mu_);
    status_.Update(status);
    if (--trees_left_ > 0) return;
    if (status_.ok()) status_ = staged_->Commit();
  }
  on_end_();
  ended_.Notify();
  staged_.reset();
}

void RunLane(absl::Span<const InstallTask> tasks) {
  Pass(/*reuse=*/false).Run(Pass(/*reuse=*/true).Run(tasks));
}

}  // namespace modcast
