#ifndef MODCAST_SERVER_NET_SOCKET_DEADLINES_H_
#define MODCAST_SERVER_NET_SOCKET_DEADLINES_H_

#include <cstdint>
#include <list>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace modcast {

// Ends connections that take too long, or are too many. A library owns their
// sockets, and may close one at any time without a word. Thread-safe.
class SocketDeadlines {
 public:
  explicit SocketDeadlines(size_t capacity) : capacity_(capacity) {}

  // Replaces the deadline of that name. Past the capacity, the connection that
  // has had one for longest is ended.
  void Set(const std::string& name, int socket, absl::Duration time)
      ABSL_LOCKS_EXCLUDED(mu_);
  void Clear(const std::string& name) ABSL_LOCKS_EXCLUDED(mu_);

  void EndOverdue() ABSL_LOCKS_EXCLUDED(mu_);
  // Ends the oldest that is still open. False if there is none.
  bool EndOldest() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Item {
    std::string name;
    int socket;
    uint64_t cookie;  // Tells it from a later socket with the same number.
    absl::Time deadline;
  };
  using Position = std::list<Item>::iterator;

  // False if it was closed already.
  bool End(Position item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const size_t capacity_;
  absl::Mutex mu_;
  std::list<Item> items_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<std::string, Position> positions_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_NET_SOCKET_DEADLINES_H_
