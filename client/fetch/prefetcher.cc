#include "client/fetch/prefetcher.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/backoff.h"

namespace modcast {

void Prefetcher::Add(Interest interest) {
  const Settings& settings = interest.settings;
  if (settings.offline || !settings.channel.follows_channel()) return;
  const Key key(interest.reporter, settings.host, settings.channel.str());
  const absl::MutexLock lock(&mu_);
  if (entries_.insert_or_assign(key, Entry{std::move(interest), absl::Now()})
          .second) {
    threads_.Start([this, key] { Follow(key); });
  }
}

void Prefetcher::Follow(const Key& key) {
  // By then the reporter has seen a new process's log.
  constexpr absl::Duration kSettlingTime = absl::Seconds(1);
  const auto& [reporter, host, channel] = key;
  std::string seen;
  // An outage may end at any moment. A refusal or a full disk lasts.
  Backoff outage = OutageBackoff();
  Backoff failure(absl::Milliseconds(200), absl::Minutes(1));
  for (absl::Duration pause = kSettlingTime;;) {
    absl::SleepFor(pause);
    const bool followed = reporter->IsFollowed(host, channel);
    std::optional<Interest> interest;
    {
      const absl::MutexLock lock(&mu_);
      const Entry& entry = entries_.at(key);
      if (!followed && absl::Now() - entry.added > 2 * kSettlingTime) {
        entries_.erase(key);
        return;
      }
      if (followed) interest = entry.interest;
    }
    const absl::StatusOr<std::string> position =
        interest ? Step(*interest, seen) : absl::CancelledError();
    if (position.ok()) {
      seen = *position;
      pause = absl::ZeroDuration();
      outage.Reset();
      failure.Reset();
    } else {
      Backoff& backoff =
          absl::IsUnavailable(position.status()) ? outage : failure;
      pause = interest ? backoff.Next() : kSettlingTime / 4;
    }
  }
}

absl::StatusOr<std::string> Prefetcher::Step(const Interest& interest,
                                             const std::string& seen) {
  const auto& [upstream, reporter, settings, spec] = interest;
  ASSIGN_OR_RETURN(std::string position,
                   watches_.Await(upstream, settings, seen, absl::Seconds(5)));
  if (position == seen) return position;
  // Processes that swap have heard of the move too, and go first.
  constexpr absl::Duration kHeadStart = absl::Milliseconds(50);
  absl::SleepFor(kHeadStart);
  ASSIGN_OR_RETURN(const Choice choice,
                   upstream->chooser().Resolve(settings.channel, settings));
  if (choice.stale) return Unavailable(choice.warning);
  if (settings.fetch != FetchMode::kUsed) {
    ASSIGN_OR_RETURN(const auto view, views_.Open(choice.release, spec));
    RETURN_IF_ERROR(completer_.Complete(view, upstream));
  }
  reporter->NoteHolding(settings.host, settings.channel.str(),
                        choice.generation);
  return position;
}

}  // namespace modcast
