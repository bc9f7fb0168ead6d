#ifndef MODCAST_CLIENT_SUPERVISOR_READINESS_H_
#define MODCAST_CLIENT_SUPERVISOR_READINESS_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace modcast {

// How long a command with no other sign must stay up once it has settled.
inline constexpr absl::Duration kStayUpTime = absl::Seconds(2);

// What one start of a command has been seen to do. The next start is ready when
// it has done the same.
struct Signs {
  // Why a start with these signs is not ready, such as "it did not serve on
  // 127.0.0.1:80"; nothing if it is. `before` is null if no start was ready.
  std::optional<std::string> Lack(const Signs* before, absl::Time now) const;

  // Drops all that is known of a socket that the command has closed.
  void Forget(const std::string& address);

  std::set<std::string> listening;
  // The sockets that a main thread waits for connections on.
  std::set<std::string> served;
  // Those of other threads. They are often for metrics or control, and serve
  // while the program is still starting.
  std::set<std::string> served_aside;
  // By address, what was first imported after its process began to serve it,
  // in order. The supervisor only hands these on
  // (docs/reference/host-formats.md).
  std::map<std::string, std::vector<std::string>> late_imports;
  bool has_notified = false;
  // Set while none of its Pythons begins or ends an import: to the module that
  // one is in the middle of, or "". It has settled if that is "", or is where
  // the last start rested too, as a program does whose loop is in an import.
  std::optional<std::string> resting_in;
  absl::Time resting_since;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_READINESS_H_
