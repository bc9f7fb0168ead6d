#include "server/rpc/signals.h"

#include <utility>

namespace modcast {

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
