#include "client/audit/reporter.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/threads.h"

namespace modcast {
namespace {

// Together these bring a record to the server within two seconds.
constexpr absl::Duration kPollInterval = absl::Milliseconds(400);
constexpr absl::Duration kGatherTime = absl::Seconds(1);
// In an outage, fewer and larger batches take less room.
constexpr absl::Duration kOfflineHarvestInterval = absl::Seconds(30);

// Keeps batches below the server's limit on a request.
class BatchBuilder {
 public:
  explicit BatchBuilder(Spool& spool) : spool_(spool) {}

  void Add(std::vector<ToldRecord> records,
           std::optional<LogProgress> progress) {
    constexpr size_t kBatchSize = 1 << 20;
    for (ToldRecord& told : records) {
      size_ += 200 + told.record.program.size() + told.record.detail.size() +
               10 * told.modules.size();
      records_.push_back(std::move(told));
    }
    if (progress) progress_.push_back(*std::move(progress));
    if (size_ > kBatchSize) Finish();
  }

  void Finish() {
    if (!records_.empty() || !progress_.empty()) {
      spool_.Add(std::exchange(records_, {}), std::exchange(progress_, {}));
    }
    size_ = 0;
  }

 private:
  Spool& spool_;
  std::vector<ToldRecord> records_;
  std::vector<LogProgress> progress_;
  size_t size_ = 0;
};

}  // namespace

Reporter::Reporter(std::shared_ptr<Server> server, ReporterOptions options)
    : options_(std::move(options)),
      logs_(options_.directory / kProcessLogs),
      server_(std::move(server)),
      thread_([this] { Loop(); }) {}

Reporter::~Reporter() {
  const absl::MutexLock lock(&mu_);
  stopping_ = true;
  changed_.SignalAll();
}

void Reporter::Flush(absl::Time deadline) {
  const absl::MutexLock lock(&mu_);
  const uint64_t wanted = ++flushes_asked_;
  // A server that hangs must not cost every program its whole wait.
  deadline = std::min(deadline, step_started_ + (deadline - absl::Now()));
  changed_.SignalAll();
  while (flushes_done_ < wanted && !changed_.WaitWithDeadline(&mu_, deadline)) {
  }
}

void Reporter::NoteUnlogged(std::string detail) {
  const absl::MutexLock lock(&mu_);
  ++gaps_[std::move(detail)];
}

void Reporter::NoteHolding(const std::string& host, const std::string& channel,
                           int64_t generation) {
  const absl::MutexLock lock(&mu_);
  holdings_changed_ |=
      std::exchange(holdings_[{host, channel}], generation) != generation;
  changed_.SignalAll();
}

bool Reporter::has_processes() const {
  const absl::MutexLock lock(&mu_);
  return !followed_.empty();
}

bool Reporter::IsFollowed(const std::string& host,
                          const std::string& channel) const {
  const absl::MutexLock lock(&mu_);
  return followed_.contains({host, channel});
}

void Reporter::Loop() {
  absl::StatusOr<Spool> spool;
  while (true) {
    uint64_t asked = 0;
    bool urgent = false;
    {
      const absl::MutexLock lock(&mu_);
      if (flushes_done_ == flushes_asked_ && !stopping_) {
        changed_.WaitWithTimeout(&mu_, kPollInterval);
      }
      if (stopping_) return;
      asked = flushes_asked_;
      urgent = asked > flushes_done_;
      step_started_ = absl::Now();
    }
    if (!spool.ok()) spool = Spool::Open(options_.directory / "spool", logs_);
    if (spool.ok()) Step(*spool, urgent);
    const absl::MutexLock lock(&mu_);
    flushes_done_ = asked;
    step_started_ = absl::InfiniteFuture();
    changed_.SignalAll();
  }
}

void Reporter::PollLogs() {
  std::set<std::string> still_there;
  for (const fs::path& path : EntriesOf(logs_)) {
    if (finished_.contains(path.filename())) {
      still_there.insert(path.filename());
    } else {
      processes_.try_emplace(path.filename(), path);
    }
  }
  finished_ = std::move(still_there);

  std::set<HostAndChannel> followed;
  for (auto& [name, log] : processes_) {
    const absl::Status status = log.Poll();
    if (absl::IsDataLoss(status) || absl::IsNotFound(status)) {
      NoteUnlogged("a process's log was damaged or deleted");
      unlink((logs_ / name).c_str());
      log.GiveUp();
    }
    if (log.is_running())
      followed.emplace(log.process()->host, log.process()->ref);
  }
  std::erase_if(processes_, [](const auto& item) {
    return item.second.ended() && !item.second.process();
  });
  const absl::MutexLock lock(&mu_);
  followed_ = std::move(followed);
}

void Reporter::Harvest(Spool& spool, absl::Time cutoff) {
  const bool full = spool.size_on_disk() >= options_.spool_limit;
  BatchBuilder builder(spool);
  int64_t dropped = 0;
  for (auto& [name, log] : processes_) {
    std::optional<ProcessLog::Harvest> harvest = log.Take(cutoff);
    if (!harvest) continue;
    if (harvest->progress.ended) finished_.insert(name);
    // Long-lived processes are few, and without their records the server could
    // not tell when they end.
    if (harvest->whole && !harvest->records.empty() && full) {
      harvest->records.clear();
      ++dropped;
    }
    builder.Add(std::move(harvest->records), std::move(harvest->progress));
  }
  for (const std::string& name : finished_) processes_.erase(name);

  std::map<std::string, int64_t> gaps;
  if (const absl::MutexLock lock(&mu_); !gaps_.empty()) gaps.swap(gaps_);
  gaps["the spool was full, so a process's records were dropped"] = dropped;
  gaps["a batch of records was damaged, or refused as malformed"] =
      std::exchange(lost_batches_, 0);
  for (const auto& [detail, count] : gaps) {
    if (count == 0) continue;
    builder.Add(
        {GapRecord(options_.host,
                   absl::StrCat(detail, " (", Plural(count, "time"), ")"))},
        std::nullopt);
  }
  builder.Finish();
}

absl::Status Reporter::Send(const v1::ReportRequest& request) {
  if (request.number() > 0 && request.records().empty())
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::ReportResponse response, server_->Report(request));
  heartbeat_interval_ = absl::Milliseconds(response.heartbeat_ms());
  return absl::OkStatus();
}

absl::Status Reporter::SendHeartbeat(const Spool& spool) {
  v1::ReportRequest request;
  request.set_spool(spool.id());
  for (const auto& [name, log] : processes_) {
    if (log.is_running()) request.add_running(log.process()->process);
  }
  {
    const absl::MutexLock lock(&mu_);
    if (request.running().empty()) return absl::OkStatus();
    if (std::exchange(holdings_changed_, false))
      next_heartbeat_ = absl::InfinitePast();
    if (absl::Now() < next_heartbeat_) return absl::OkStatus();
    for (const auto& [key, generation] : holdings_) {
      v1::ReportRequest::Holding& holding = *request.add_holdings();
      holding.set_host(key.first);
      holding.set_channel(key.second);
      holding.set_generation(generation);
    }
  }
  RETURN_IF_ERROR(Send(request));
  next_heartbeat_ = absl::Now() + heartbeat_interval_;
  return absl::OkStatus();
}

void Reporter::Step(Spool& spool, bool urgent) {
  const absl::Time now = absl::Now();
  const auto drain = [&] {
    return spool.Drain([this](const auto& request) { return Send(request); },
                       lost_batches_);
  };
  if (!urgent && now < next_try_) return;
  // What is waiting goes first, and shows whether the server is back.
  absl::Status status = drain();
  if (status.ok() || urgent || now >= next_harvest_) {
    next_harvest_ = now + kOfflineHarvestInterval;
    PollLogs();
    Harvest(spool, urgent ? absl::InfiniteFuture() : now - kGatherTime);
    if (status.ok()) status = drain();
  }
  spool.Persist();
  if (status.ok()) status = SendHeartbeat(spool);
  if (status.ok()) return;
  if (absl::IsUnauthenticated(status)) options_.on_refusal(status);
  // A refused token will not be taken a second later either.
  thread_local absl::InsecureBitGen random;
  next_try_ = absl::Now() + (absl::IsUnavailable(status) ? absl::Seconds(1)
                                                         : absl::Minutes(1)) *
                                absl::Uniform(random, 0.5, 1.0);
  next_heartbeat_ = absl::InfinitePast();
}

Reporter& Reporters::For(const std::shared_ptr<Server>& server,
                         const Settings& settings,
                         std::function<void(const absl::Status&)> on_refusal) {
  // Records that are waiting must outlive a change to the trust file.
  const Digest key = server->access().KeyWithoutTrust();
  const absl::MutexLock lock(&mu_);
  return reporters_
      .try_emplace(key, server,
                   ReporterOptions{layout_.upstream(key), settings.host,
                                   settings.spool_size, std::move(on_refusal)})
      .first->second;
}

bool Reporters::has_processes() const {
  const absl::MutexLock lock(&mu_);
  return std::ranges::any_of(
      reporters_, [](const auto& item) { return item.second.has_processes(); });
}

void Reporters::FlushAll(absl::Time deadline) {
  ThreadGroup flushes;
  const absl::MutexLock lock(&mu_);
  for (auto& [key, reporter] : reporters_) {
    flushes.Start([&reporter, deadline] { reporter.Flush(deadline); });
  }
}

}  // namespace modcast
