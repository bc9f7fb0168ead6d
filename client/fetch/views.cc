#include "client/fetch/views.h"

#include "client/audit/process_log.h"
#include "client/cache/view_note.h"

namespace modcast {
namespace {

// From the processes' own logs, since some may be older than this agent.
absl::StatusOr<absl::flat_hash_set<Digest>> RunningReleases(
    const CacheLayout& layout) {
  absl::flat_hash_set<Digest> releases;
  ASSIGN_OR_RETURN(const auto upstreams, ListDirectory(layout.upstreams()));
  for (const fs::path& upstream : upstreams) {
    // A process that cannot be seen must not pass for one that has ended.
    const auto logs = ListDirectory(upstream / kProcessLogs);
    if (absl::IsNotFound(logs.status()) || !IsDirectory(upstream)) continue;
    RETURN_IF_ERROR(logs.status());
    for (const fs::path& path : *logs) {
      ProcessLog log(path);
      const absl::Status status = log.Poll();
      if (absl::IsInternal(status)) return status;
      if (status.ok() && !log.ended()) {
        releases.insert(log.releases().begin(), log.releases().end());
      }
    }
  }
  return releases;
}

}  // namespace

std::shared_ptr<View> Views::Find(const Digest& release, const ViewSpec& spec) {
  const std::string name = spec.ViewName(release);
  const absl::ReaderMutexLock in_use(&eviction_mu_);
  std::shared_ptr<View> view = open_.Find(name);
  if (view && view->IsOnDisk()) {
    ViewNote::Touch(view->placement().data);
    return view;
  }
  if (view) open_.Erase(name);
  return nullptr;
}

absl::StatusOr<std::shared_ptr<View>> Views::Open(const ReleasePtr& release,
                                                  const ViewSpec& spec) {
  const absl::MutexLock lock(&opening_mu_);
  if (std::shared_ptr<View> view = Find(release->id(), spec)) return view;
  const absl::ReaderMutexLock in_use(&eviction_mu_);
  ASSIGN_OR_RETURN(const auto view, View::Open(layout_, release, spec));
  ViewNote::Touch(view->placement().data);
  return open_.Insert(spec.ViewName(release->id()), view,
                      view->plan().units().size());
}

absl::Status Views::DoubtSuccessor(const Digest& release,
                                   const ViewSpec& spec) {
  const fs::path own = layout_.views() / spec.ViewName(release);
  const fs::path current = View::Current(layout_, spec);
  if (current == own) return absl::OkStatus();
  ASSIGN_OR_RETURN(const ViewNote own_note, ViewNote::Read(own));
  ASSIGN_OR_RETURN(const ViewNote note, ViewNote::Read(current));
  if (note.layer != own_note.layer) return absl::OkStatus();
  const absl::MutexLock lock(&opening_mu_);
  const std::shared_ptr<View> view = open_.Find(current.filename());
  return view ? view->Doubt() : View::Doubt(current);
}

absl::Status Views::TrimAfter(uint64_t growth) {
  // Measuring is a walk of the whole cache. But programs write to it too.
  constexpr absl::Duration kLongestEstimate = absl::Minutes(10);
  if (absl::Now() - measured_ < kLongestEstimate &&
      (size_ += growth) <= capacity_) {
    return absl::OkStatus();
  }
  return Trim();
}

absl::Status Views::Trim() {
  trimmed_to_ = capacity_;
  unsettled_ = true;
  ASSIGN_OR_RETURN(const Evicted evicted,
                   TrimTo(trimmed_to_, /*spare_last=*/true));
  size_ = evicted.size;
  measured_ = absl::Now();
  return absl::OkStatus();
}

absl::Status Views::TrimIfDue() {
  if (size_ <= capacity_) return absl::OkStatus();
  ASSIGN_OR_RETURN(auto running, RunningReleases(layout_));
  const bool changed = capacity_ != trimmed_to_ || running != running_;
  if (!changed && !unsettled_) return absl::OkStatus();
  running_ = std::move(running);
  absl::Status status = Trim();
  unsettled_ = changed;
  return status;
}

absl::StatusOr<Evicted> Views::TrimTo(uint64_t capacity, bool spare_last) {
  const absl::MutexLock lock(&trimming_mu_);
  return Evict(
      layout_, capacity, eviction_mu_, [&] { return RunningReleases(layout_); },
      spare_last);
}

}  // namespace modcast
