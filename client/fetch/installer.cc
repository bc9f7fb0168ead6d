#include "client/fetch/installer.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace modcast {
namespace {

// Creating a file takes about as long as unpacking this many bytes.
constexpr uint64_t kCostOfFile = 20'000;
constexpr size_t kMaxLanes = 8;

const Upstream* UpstreamOf(
    const absl::StatusOr<std::shared_ptr<Upstream>>& upstream) {
  return upstream.ok() ? upstream->get() : nullptr;
}

}  // namespace

absl::StatusOr<Installer::Pending> Installer::Start(Order order) {
  const std::shared_ptr<InstallBatch> batch(new InstallBatch{
      order.view->release_id(), order.upstream,
      order.upstream.ok() ? (*order.upstream)->preload() : nullptr,
      !order.background});
  Pending pending{.order = std::move(order)};
  const std::shared_ptr<View>& view = pending.order.view;
  std::vector<std::shared_ptr<InstallJob>> started;
  absl::Status status;
  std::vector<size_t> lacking = pending.order.units;
  std::erase_if(lacking, [&](size_t unit) { return view->Has(unit); });
  // A look checks files, so most come here and not under the lock.
  ForEachFile(lacking.size(), [&](size_t i) {
    return view->Look(lacking[i]).status();
  }).IgnoreError();
  for (const size_t unit : lacking) {
    if (view->Has(unit)) continue;
    const std::string marker = view->MarkerOf(unit);
    const absl::MutexLock lock(&mu_);
    if (const auto it = jobs_.find(marker); it != jobs_.end()) {
      // An order that may not use the network must not wait for it either.
      if (!batch->upstream.ok() && it->second->waits_for_network()) {
        status.Update(batch->upstream.status());
        continue;
      }
      if (batch->urgent) it->second->batch().urgent = true;
      pending.jobs.push_back(it->second);
      continue;
    }
    const absl::StatusOr<bool> there = view->Look(unit);
    status.Update(there.status());
    if (there.value_or(true)) continue;
    started.push_back(jobs_[marker] = std::make_shared<InstallJob>(
                          layout_, view, unit, batch, [this, marker] {
                            const absl::MutexLock ending(&mu_);
                            jobs_.erase(marker);
                          }));
    pending.jobs.push_back(started.back());
  }
  pending.started_any = !started.empty();
  Launch(pending.order, started);
  RETURN_IF_ERROR(status);
  return pending;
}

void Installer::Launch(const Order& order,
                       absl::Span<const std::shared_ptr<InstallJob>> jobs) {
  struct Lane {
    uint64_t cost = 0;
    std::vector<InstallTask> tasks;
  };
  const size_t width =
      order.background ? 1 : std::min(2 * UsableCores(), kMaxLanes);
  // What is preloaded has lanes of its own, so the rest is asked for at once.
  std::vector<Lane> lanes(2 * width);
  for (const std::shared_ptr<InstallJob>& job : jobs) {
    Preload* const preload = job->batch().preload.get();
    for (size_t i = 0; i < job->staged().tree_count(); ++i) {
      const Node& tree = job->staged().tree(i);
      const auto choice = absl::MakeSpan(lanes).subspan(
          preload && preload->Has(tree.digest) ? width : 0, width);
      Lane& lightest = *std::ranges::min_element(choice, {}, &Lane::cost);
      lightest.cost += tree.size + kCostOfFile * tree.count;
      lightest.tasks.push_back({job, i});
    }
  }
  for (Lane& lane : lanes) {
    if (lane.tasks.empty()) continue;
    lanes_.Start([tasks = std::move(lane.tasks)] { RunLane(tasks); });
  }
}

absl::StatusOr<bool> Installer::Wait(const Pending& pending,
                                     Progress progress) {
  const auto report = [&] {
    uint64_t done = 0;
    uint64_t total = 0;
    for (const std::shared_ptr<InstallJob>& job : pending.jobs) {
      done += job->bytes_done();
      total += job->size();
    }
    progress(done, total);
  };
  constexpr absl::Duration kReportInterval = absl::Milliseconds(100);
  absl::Time next_report = absl::Now() + kReportInterval;
  bool downloaded = false;
  for (const std::shared_ptr<InstallJob>& job : pending.jobs) {
    std::optional<absl::Status> status;
    while (!status) {
      status = job->Wait(next_report - absl::Now());
      if (absl::Now() < next_report) continue;
      report();
      next_report = absl::Now() + kReportInterval;
    }
    downloaded |= job->downloaded();
    if (status->ok()) continue;
    // What another token or release was told says nothing about this order.
    if (UpstreamOf(job->batch().upstream) ==
            UpstreamOf(pending.order.upstream) &&
        job->batch().release == pending.order.view->release_id()) {
      return *status;
    }
  }
  if (pending.jobs.empty()) return false;
  // This links what another view's job laid out, and redoes what it failed at.
  ASSIGN_OR_RETURN(const Pending rest, Start(pending.order));
  ASSIGN_OR_RETURN(const bool more, Wait(rest, progress));
  return downloaded || more;
}

}  // namespace modcast
