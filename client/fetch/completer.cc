#include "client/fetch/completer.h"

#include <malloc.h>

#include <algorithm>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/time/clock.h"

namespace modcast {
namespace {

constexpr absl::Duration kQuietTime = absl::Seconds(1);

// The next units to fetch in one go. None once the view is complete, or more
// would take it past the `capacity` of the cache.
std::vector<size_t> NextUnits(const View& view, uint64_t capacity) {
  constexpr uint64_t kStepSize = 16 << 20;
  constexpr size_t kStepUnits = 1000;
  const std::vector<Unit>& units = view.plan().units();
  std::vector<size_t> by_size = view.plan().All();
  std::ranges::stable_sort(by_size, {},
                           [&](size_t i) { return units[i].size; });
  uint64_t on_disk = 0;
  for (const size_t unit : by_size) {
    if (view.Has(unit)) on_disk += units[unit].MostOnDisk();
  }
  std::vector<size_t> next;
  uint64_t total = 0;
  uint64_t step = 0;
  for (const size_t unit : by_size) {
    total += units[unit].size;
    if (total > Completer::kBudget) break;
    if (view.Has(unit)) continue;
    if ((on_disk += units[unit].MostOnDisk()) > capacity) break;
    step += units[unit].size;
    if (!next.empty() && (step > kStepSize || next.size() == kStepUnits)) break;
    next.push_back(unit);
  }
  return next;
}

void LogFailure(const absl::Status& status) {
  // An outage is no news; the processes that it affects report it.
  if (status.ok() || absl::IsUnavailable(status)) return;
  std::cerr << absl::Now() << " " << status.message() << "\n";
}

}  // namespace

Completer::Completer(Installer& installer, Views& views)
    : installer_(installer), views_(views), thread_([this] { Loop(); }) {}

Completer::~Completer() {
  const absl::MutexLock lock(&mu_);
  stopping_ = true;
  changed_.Signal();
}

void Completer::Add(std::shared_ptr<View> view,
                    std::shared_ptr<Upstream> upstream) {
  if (view->IsSynced() &&
      (!upstream || NextUnits(*view, views_.capacity()).empty()))
    return;
  const absl::MutexLock lock(&mu_);
  if (const auto it = std::ranges::find(queue_, view, &Item::view);
      it != queue_.end()) {
    if (upstream) it->upstream = std::move(upstream);
    return;
  }
  if (queue_.empty() && !working_) quiet_at_ = absl::Now() + kQuietTime;
  queue_.push_front({std::move(view), std::move(upstream)});
  changed_.Signal();
}

void Completer::NoteDemand() {
  const absl::MutexLock lock(&mu_);
  quiet_at_ = absl::Now() + kQuietTime;
}

bool Completer::busy() const {
  const absl::MutexLock lock(&mu_);
  return working_ || !queue_.empty();
}

absl::StatusOr<bool> Completer::FetchSome(const Item& item) {
  std::vector<size_t> units;
  if (item.upstream) units = NextUnits(*item.view, views_.capacity());
  if (units.empty()) return false;
  ASSIGN_OR_RETURN(const Installer::Pending pending,
                   installer_.Start({item.view, std::move(units), item.upstream,
                                     /*background=*/true}));
  RETURN_IF_ERROR(installer_.Wait(pending, [](uint64_t, uint64_t) {}).status());
  return true;
}

absl::Status Completer::Complete(const std::shared_ptr<View>& view,
                                 const std::shared_ptr<Upstream>& upstream) {
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, FetchSome({view, upstream}));
  }
  Add(view, nullptr);
  return absl::OkStatus();
}

absl::StatusOr<bool> Completer::Step(const Item& item) {
  if (!item.view->IsOnDisk()) return false;
  ASSIGN_OR_RETURN(const bool more, FetchSome(item));
  if (more) return true;
  RETURN_IF_ERROR(item.view->Sync());
  RETURN_IF_ERROR(views_.TrimAfter(item.view->TakeGrowth()));
  malloc_trim(0);
  return false;
}

void Completer::Append(Item item, std::deque<Item>& items) {
  const auto there = std::ranges::find(items, item.view, &Item::view);
  if (there == items.end()) {
    items.push_back(std::move(item));
  } else if (!there->upstream) {
    there->upstream = std::move(item.upstream);
  }
}

void Completer::WorkOnFirst() {
  Item item = std::move(queue_.front());
  queue_.pop_front();
  working_ = true;
  mu_.Unlock();
  const absl::StatusOr<bool> more = Step(item);
  LogFailure(more.status());
  // After a failed fetch, what did arrive is still to be flushed.
  if (!more.ok() && item.upstream && !item.view->IsSynced()) {
    LogFailure(Step({item.view, nullptr}).status());
  }
  mu_.Lock();
  working_ = false;
  if (absl::IsUnavailable(more.status())) {
    if (postponed_.empty()) {
      retry_at_ = absl::Now() + backoff_.Next();
    }
    Append(std::move(item), postponed_);
  } else if (more.value_or(false)) {
    backoff_.Reset();
    Append(std::move(item), queue_);
  }
}

void Completer::Loop() {
  absl::Time look_at = absl::Now() + kViewGraceTime;
  const absl::MutexLock lock(&mu_);
  while (!stopping_) {
    const absl::Time now = absl::Now();
    const absl::Time work_at =
        queue_.empty() ? absl::InfiniteFuture() : quiet_at_;
    if (now >= retry_at_) {
      retry_at_ = absl::InfiniteFuture();
      for (Item& item : std::exchange(postponed_, {})) {
        Append(std::move(item), queue_);
      }
    } else if (now >= work_at) {
      WorkOnFirst();
    } else if (now >= look_at) {
      // Measuring the cache must not slow a fetch that someone waits for.
      const bool quiet = now >= quiet_at_;
      mu_.Unlock();
      if (quiet) LogFailure(views_.TrimIfDue());
      mu_.Lock();
      look_at = absl::Now() + kViewGraceTime;
    } else {
      changed_.WaitWithDeadline(&mu_, std::min({retry_at_, work_at, look_at}));
    }
  }
}

}  // namespace modcast
