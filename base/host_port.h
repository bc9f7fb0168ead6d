#ifndef MODCAST_BASE_HOST_PORT_H_
#define MODCAST_BASE_HOST_PORT_H_

#include <string>

#include "base/status.h"

namespace modcast {

// A network address as people write it: "name:80", "10.0.0.1:80", "[::1]:80".
struct HostPort {
  static absl::StatusOr<HostPort> Parse(absl::string_view text,
                                        int default_port);

  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;  // In lower case, without brackets.
  int port = 0;
};

}  // namespace modcast

#endif  // MODCAST_BASE_HOST_PORT_H_
