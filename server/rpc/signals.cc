#include "server/rpc/signals.h"

#include <utility>

namespace modcast {

Signals::Signals(Store& store, AuditWriter& audit_writer)
    : store_(store), audit_writer_(audit_writer) {
  // This comes before any stream, so none can miss what follows it.
  const int64_t head =
      store_.audit_log().Extent().value_or(AuditExtent()).head.sequence;
  follower_ = std::jthread([this, head] { Follow(head); });
  store_.database().SetListener([this] { CatchUp(); });
  audit_writer_.SetListener([this] { Notify(kAuditTopic); });
}

Signals::~Signals() {
  audit_writer_.SetListener(nullptr);
  store_.database().SetListener(nullptr);
  const absl::MutexLock lock(&follower_mu_);
  stopping_ = behind_ = true;
}

void Signals::CatchUp() {
  const absl::MutexLock lock(&follower_mu_);
  behind_ = true;
}

bool Signals::AwaitTurn() {
  const absl::MutexLock lock(&follower_mu_);
  follower_mu_.AwaitWithTimeout(absl::Condition(&behind_), absl::Seconds(1));
  behind_ = false;
  return !stopping_;
}

void Signals::Follow(int64_t sequence) {
  while (AwaitTurn()) {
    const absl::StatusOr<News> news = store_.audit_log().NewsSince(sequence);
    if (!news.ok() || std::exchange(sequence, news->head) == news->head)
      continue;
    // A stream has its token checked whenever it is woken.
    if (news->concerns_all) {
      NotifyAll();
      continue;
    }
    for (const std::string& channel : news->moved_channels) Notify(channel);
    Notify(kAuditTopic);
  }
}

std::shared_ptr<void> Signals::Subscribe(const std::string& topic,
                                         std::function<void()> wake) {
  const absl::MutexLock lock(&mu_);
  auto& watchers = watchers_[topic];
  const auto position = watchers.insert(watchers.end(), std::move(wake));
  return {this, [topic, position](Signals* signal) {
            const absl::MutexLock lock(&signal->mu_);
            auto& remaining = signal->watchers_[topic];
            remaining.erase(position);
            if (remaining.empty()) signal->watchers_.erase(topic);
          }};
}

void Signals::NotifyAll() {
  const absl::MutexLock lock(&mu_);
  for (const auto& [topic, watchers] : watchers_) {
    for (const std::function<void()>& wake : watchers) wake();
  }
}

void Signals::Notify(const std::string& topic) {
  const absl::MutexLock lock(&mu_);
  const auto it = watchers_.find(topic);
  if (it == watchers_.end()) return;
  for (const std::function<void()>& wake : it->second) wake();
}

}  // namespace modcast
