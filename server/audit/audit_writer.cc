#include "server/audit/audit_writer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/time/clock.h"
#include "base/host_port.h"
#include "base/text.h"
#include "server/log/log.h"

namespace modcast {
namespace {

constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kFleetMemory = absl::Hours(90 * 24);

}  // namespace

AuditWriter::AuditWriter(Store& store, std::optional<absl::Duration> retention)
    : store_(store), retention_(retention), thread_([this] { Loop(); }) {}

AuditWriter::~AuditWriter() {
  const absl::MutexLock lock(&mu_);
  stopping_ = true;
  changed_.Signal();
}

void AuditWriter::Add(Batch batch, Done done) {
  const absl::MutexLock lock(&mu_);
  changed_.Signal();
  queue_.push_back({std::move(batch), std::move(done)});
}

void AuditWriter::Add(NewRecord record, Done done) {
  record.record.time = absl::Now();
  Add(Batch{.records = {std::move(record)}}, std::move(done));
}

std::shared_future<absl::Status> AuditWriter::Add(NewRecord record) {
  const auto result = std::make_shared<std::promise<absl::Status>>();
  std::shared_future<absl::Status> future = result->get_future();
  Add(std::move(record),
      [result](const absl::Status& status) { result->set_value(status); });
  return future;
}

void AuditWriter::AddRefusal(AuditRecord record) {
  record.kind = "denied";
  record.time = absl::Now();
  // The port differs with each connection.
  std::string key = absl::StrCat(
      HostPort::Parse(record.peer, 0).value_or(HostPort()).host, "\n",
      record.identity, "\n", record.host, "\n", record.detail);
  const absl::MutexLock lock(&mu_);
  if (!refusals_.contains(key)) {
    int& allowance = refusal_allowances_[record.identity.empty() ? 0 : 1];
    if (allowance > 0) {
      --allowance;
    } else {
      key.clear();
      record = {
          .time = record.time, .kind = "denied", .detail = "other refusals"};
    }
  }
  ++refusals_.try_emplace(key, Refusals{std::move(record)}).first->second.count;
}

void AuditWriter::SetListener(std::function<void()> listener) {
  const absl::MutexLock lock(&mu_);
  listener_ = std::move(listener);
}

void AuditWriter::QueueRefusals() {
  for (int& allowance : refusal_allowances_) {
    allowance = std::min(allowance + 1, kRefusalBurst);
  }
  Batch batch;
  for (auto& [key, refusals] : std::exchange(refusals_, {})) {
    AuditRecord& record = refusals.first;
    if (refusals.count > 1)
      absl::StrAppend(&record.detail, " (", refusals.count, " times)");
    LogInfo("refused", {{"peer", record.peer},
                        {"token", record.identity},
                        {"reason", record.detail}});
    batch.records.push_back({.record = std::move(record)});
  }
  if (!batch.records.empty()) queue_.push_back({.batch = std::move(batch)});
}

void AuditWriter::WriteGap() {
  if (lost_ == 0) return;
  NewRecord gap{.record = {.kind = "gap",
                           .detail = "the server could not write " +
                                     Plural(lost_, "record")}};
  Batch notice{.records = {std::move(gap)}};
  size_t taken = 0;
  if (store_.fleet().Add({&notice}, taken).ok()) lost_ = 0;
}

size_t AuditWriter::Write(absl::Span<Job> jobs) {
  std::vector<Batch*> batches;
  for (Job& job : jobs) batches.push_back(&job.batch);
  size_t taken = 0;
  const absl::Status status = store_.fleet().Add(batches, taken);
  // The rest would fare no better with a database that is away.
  if (!absl::IsUnavailable(status)) jobs = jobs.first(taken);
  if (absl::IsInvalidArgument(status) && jobs.size() > 1) {
    // One host's bad batch must not fail the others.
    for (size_t i = 0; i < jobs.size(); ++i) Write(jobs.subspan(i, 1));
    return jobs.size();
  }
  for (Job& job : jobs) {
    if (!status.ok() && job.batch.spool.empty())
      lost_ += std::ssize(job.batch.records);
    if (job.done) job.done(status);
  }
  return jobs.size();
}

void AuditWriter::Requeue(absl::Span<Job> rest, const std::string& token) {
  const absl::MutexLock lock(&mu_);
  queue_.insert(queue_.begin(), std::make_move_iterator(rest.begin()),
                std::make_move_iterator(rest.end()));
  std::ranges::stable_partition(
      queue_, [&](const Job& job) { return job.batch.identity != token; });
}

void AuditWriter::Tidy() {
  const absl::Time now = absl::Now();
  if (now < next_tidy_) return;
  absl::StatusOr<bool> more = false;
  if (retention_) more = store_.audit_log().Prune(now - *retention_);
  if (more.value_or(false)) return;
  absl::Status status = more.status();
  status.Update(store_.fleet().Forget(now - kFleetMemory));
  if (!status.ok()) LogError(status.message());
  next_tidy_ =
      now + std::min(absl::Hours(1),
                     retention_.value_or(absl::InfiniteDuration()) / 4);
}

void AuditWriter::Loop() {
  absl::Time next_tick = absl::Now() + kTick;
  for (bool stopping = false; !stopping;) {
    std::vector<Job> jobs;
    bool tick = false;
    {
      const absl::MutexLock lock(&mu_);
      if (queue_.empty() && !stopping_)
        changed_.WaitWithDeadline(&mu_, next_tick);
      stopping = stopping_;
      tick = absl::Now() >= next_tick;
      if (tick || stopping) QueueRefusals();
      jobs.swap(queue_);
    }
    const size_t done = jobs.empty() ? 0 : Write(absl::MakeSpan(jobs));
    if (done < jobs.size()) {
      Requeue(absl::MakeSpan(jobs).subspan(done),
              jobs[done - 1].batch.identity);
      stopping = false;
    }
    if (tick || stopping) WriteGap();
    if (tick) {
      Tidy();
      next_tick = absl::Now() + kTick;
    }
    const absl::MutexLock lock(&mu_);
    if (listener_) listener_();
  }
}

}  // namespace modcast
