#ifndef MODCAST_CLIENT_AGENT_WATCHDOG_H_
#define MODCAST_CLIENT_AGENT_WATCHDOG_H_

#include <map>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "client/audit/reporter.h"
#include "client/protocol/requests.h"

namespace modcast {

// The first argument that makes this program a watchdog. The cache and the
// agent's idle time follow it.
inline constexpr char kServeAsWatchdog[] = "--stand-by";

// The agent's side of a small process that replaces it if it is killed. A
// program that imports nothing more would not notice, and its audit records and
// heartbeats would stop. Tokens are never stored, so for each reporter that has
// processes the watchdog holds a "connect" in memory, which starts that
// reporter in the next agent. Thread-safe.
class Watchdog {
 public:
  Watchdog(fs::path cache, absl::Duration idle_time)
      : cache_(std::move(cache)), idle_time_(idle_time) {}

  // Remembers the settings of `sender` as a way to start `reporter`.
  void Note(const Sender& sender, const Reporter& reporter)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Starts or dismisses the process, and tells it what has changed. Never waits
  // for it: what it does not take now is left for the next call.
  void Update() ABSL_LOCKS_EXCLUDED(mu_);
  // Dismisses the process. Update() does nothing from then on.
  void Retire() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Entry {
    std::string connect;  // Encoded.
    absl::Time noted;
    bool wanted = false;  // The reporter has processes.
    std::string held;  // What the watchdog has, or will once `unsent_` is in.
  };

  absl::Status Start() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void SendChanges() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Has the process exit without starting an agent.
  void Dismiss() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const fs::path cache_;
  const absl::Duration idle_time_;
  absl::Mutex mu_;
  std::map<const Reporter*, Entry> entries_ ABSL_GUARDED_BY(mu_);
  File socket_ ABSL_GUARDED_BY(mu_);
  std::string unsent_ ABSL_GUARDED_BY(mu_);
  // An eventfd, which unlike the socket cannot be full.
  File dismissal_ ABSL_GUARDED_BY(mu_);
  bool retired_ ABSL_GUARDED_BY(mu_) = false;
};

// The life of that process.
[[noreturn]] void ServeAsWatchdog(const fs::path& cache,
                                  absl::Duration idle_time);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_WATCHDOG_H_
