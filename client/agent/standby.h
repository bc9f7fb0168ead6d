#ifndef MODCAST_CLIENT_AGENT_STANDBY_H_
#define MODCAST_CLIENT_AGENT_STANDBY_H_

#include <map>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "client/agent/message.h"

namespace modcast {

// The first argument that makes this program a standby. The cache and the
// agent's idle time follow it.
inline constexpr char kServeAsStandby[] = "--stand-by";

// The agent's side of a small process that replaces it if it is killed. A
// program that imports nothing more would not notice, and its audit records and
// heartbeats would stop. Tokens are never stored, so the standby holds the last
// "attach" of each scope in memory, and repeats those. Thread-safe.
class Standby {
 public:
  Standby(fs::path cache, absl::Duration idle_time)
      : cache_(std::move(cache)), idle_time_(idle_time) {}

  // Is shown each request that succeeded.
  void Note(const Message& request, const Message& reply)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Starts the process if there is none, and brings it up to date.
  void Keep() ABSL_LOCKS_EXCLUDED(mu_);
  // Has the process exit without starting an agent. With `for_good`, Keep()
  // does nothing from then on.
  void Dismiss(bool for_good) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Attachment {
    Message request;
    bool told = false;
  };

  absl::Status Start() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const fs::path cache_;
  const absl::Duration idle_time_;
  absl::Mutex mu_;
  std::map<std::string, Attachment> by_scope_ ABSL_GUARDED_BY(mu_);
  File socket_ ABSL_GUARDED_BY(mu_);
  bool retired_ ABSL_GUARDED_BY(mu_) = false;
};

// The life of that process.
[[noreturn]] void ServeAsStandby(const fs::path& cache,
                                 absl::Duration idle_time);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_STANDBY_H_
