#include "client/choose/channel_watches.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/backoff.h"

namespace modcast {
namespace {

// Covers the time that a process takes to swap, between two waits.
constexpr absl::Duration kLinger = absl::Minutes(1);

}  // namespace

class ChannelWatches::Stream {
 public:
  // Keeps the stream open until at least `time`. False if it has ended.
  bool KeepUntil(absl::Time time) {
    const absl::MutexLock lock(&mu_);
    wanted_until_ = std::max(wanted_until_, time);
    return !ended_;
  }

  absl::StatusOr<std::string> Await(const std::string& seen,
                                    absl::Time deadline) {
    const absl::MutexLock lock(&mu_);
    while (position_.ok() && (position_->empty() || *position_ == seen)) {
      if (changed_.WaitWithDeadline(&mu_, deadline)) return seen;
    }
    return position_;
  }

  void Follow(Server& server, const v1::ResolveRequest& request) {
    for (Backoff backoff = OutageBackoff(); IsWanted();) {
      const absl::Status status =
          server.Watch(request, [&](const v1::ResolveResponse& response) {
            backoff.Reset();
            Set(absl::StrCat(response.move().generation(), ":",
                             response.release()));
            return IsWanted() ? absl::OkStatus() : absl::CancelledError();
          });
      if (!status.ok() && !absl::IsUnavailable(status)) Set(status);
      // Those who wait are given a refusal until the next try, so that is soon.
      absl::SleepFor(backoff.Next());
    }
  }

 private:
  void Set(absl::StatusOr<std::string> position) {
    const absl::MutexLock lock(&mu_);
    position_ = std::move(position);
    changed_.SignalAll();
  }

  bool IsWanted() {
    const absl::MutexLock lock(&mu_);
    ended_ |= absl::Now() > wanted_until_;
    return !ended_;
  }

  absl::Mutex mu_;
  absl::CondVar changed_;
  absl::StatusOr<std::string> position_ ABSL_GUARDED_BY(mu_) = std::string();
  absl::Time wanted_until_ ABSL_GUARDED_BY(mu_);
  bool ended_ ABSL_GUARDED_BY(mu_) = false;
};

absl::StatusOr<std::string> ChannelWatches::Await(
    const std::shared_ptr<Upstream>& upstream, const Settings& settings,
    const std::string& seen, absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  std::shared_ptr<Stream> stream;
  {
    const absl::MutexLock lock(&mu_);
    absl::erase_if(streams_,
                   [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Stream>& slot =
        streams_[Key(upstream->server().access().Key(), settings.channel.str(),
                     settings.host)];
    stream = slot.lock();
    if (!stream || !stream->KeepUntil(deadline + kLinger)) {
      slot = stream = std::make_shared<Stream>();
      stream->KeepUntil(deadline + kLinger);
      v1::ResolveRequest request;
      request.set_ref(settings.channel.str());
      request.set_host(settings.host);
      // Nothing can join it: it may be waiting for a move that never comes.
      std::thread([stream, upstream, request] {
        stream->Follow(upstream->server(), request);
      }).detach();
    }
  }
  return stream->Await(seen, deadline);
}

}  // namespace modcast
