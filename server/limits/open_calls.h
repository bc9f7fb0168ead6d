#ifndef MODCAST_SERVER_LIMITS_OPEN_CALLS_H_
#define MODCAST_SERVER_LIMITS_OPEN_CALLS_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"

namespace modcast {

// Counts the calls in flight, and keeps each token to its share. Thread-safe.
class OpenCalls {
 public:
  struct Load {
    int64_t calls = 1;
    // Those that hosts do not make. Each may hold a thread, or a long list.
    int64_t heavy_calls = 0;
    int64_t request_bytes = 0;
  };

  // One call, counted while this lives.
  class Entry {
   public:
    Entry(OpenCalls& calls, Load load) : calls_(calls), load_(load) {}
    Entry(const Entry&) = delete;
    ~Entry() { Leave(); }

    // Counts the call among those whose token has not been looked up yet.
    // ResourceExhausted if they are too many; Unavailable after Close.
    absl::Status Arrive();
    // Counts it against `token` instead. ResourceExhausted if that has too
    // many.
    absl::Status ChargeTo(const std::string& token) { return MoveTo(token); }
    // Stops counting it. After this it may outlive its OpenCalls.
    void Leave();

   private:
    // Moves the load from its account, if any, to `next`, if any.
    absl::Status MoveTo(std::optional<std::string> next);

    OpenCalls& calls_;
    const Load load_;
    std::optional<std::string> account_;
  };

  explicit OpenCalls(int64_t max_calls_per_token)
      : max_calls_per_token_(max_calls_per_token) {}

  void Close() { closed_ = true; }
  // OK until Close.
  absl::Status CheckOpen() const;
  bool empty() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::Status CheckRoom(const std::string& account, const Load& load) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int64_t max_calls_per_token_;
  std::atomic<bool> closed_ = false;
  mutable absl::Mutex mu_;
  // By token. The empty name is for calls that have only arrived.
  absl::flat_hash_map<std::string, Load> accounts_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_LIMITS_OPEN_CALLS_H_
