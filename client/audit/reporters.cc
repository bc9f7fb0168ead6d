#include "client/audit/reporters.h"

#include <algorithm>

#include "base/threads.h"

namespace modcast {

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
