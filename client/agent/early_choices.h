#ifndef MODCAST_CLIENT_AGENT_EARLY_CHOICES_H_
#define MODCAST_CLIENT_AGENT_EARLY_CHOICES_H_

#include <atomic>
#include <memory>
#include <string>
#include <tuple>

#include "absl/base/call_once.h"
#include "base/lru_cache.h"
#include "client/agent/scope.h"

namespace modcast {

// Resolves a channel for a Python while its interpreter is still starting. A
// ticket names one process, which has started before the call is made, so the
// answer is as fresh as it would have had by asking. Thread-safe.
class EarlyChoices {
 public:
  // These two may come in either order, and make one call between them.
  void Prepare(const std::string& ticket, const std::shared_ptr<Scope>& scope,
               const Settings& settings);
  // A ticket that has been taken before gets a call of its own.
  absl::StatusOr<Choice> Take(const std::string& ticket,
                              const std::shared_ptr<Scope>& scope,
                              const Settings& settings);

 private:
  static constexpr size_t kMaxTickets = 256;

  struct Entry {
    absl::once_flag asked;
    absl::StatusOr<Choice> choice;
    std::atomic<bool> taken = false;
  };

  std::shared_ptr<Entry> Ask(const std::string& ticket,
                             const std::shared_ptr<Scope>& scope,
                             const Settings& settings);

  // By ticket, access key and ref.
  LruCache<std::tuple<std::string, Digest, std::string>, Entry> entries_{
      kMaxTickets};
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_EARLY_CHOICES_H_
