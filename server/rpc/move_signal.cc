#include "server/rpc/move_signal.h"

#include <utility>

namespace modcast {

std::shared_ptr<void> MoveSignal::Subscribe(const std::string& channel,
                                            std::function<void()> wake) {
  const absl::MutexLock lock(&mu_);
  auto& watchers = watchers_[channel];
  const auto position = watchers.insert(watchers.end(), std::move(wake));
  return {this, [channel, position](MoveSignal* signal) {
            const absl::MutexLock lock(&signal->mu_);
            auto& remaining = signal->watchers_[channel];
            remaining.erase(position);
            if (remaining.empty()) signal->watchers_.erase(channel);
          }};
}

void MoveSignal::Notify(const std::string& channel) {
  const absl::MutexLock lock(&mu_);
  const auto it = watchers_.find(channel);
  if (it == watchers_.end()) return;
  for (const std::function<void()>& wake : it->second) wake();
}

}  // namespace modcast
