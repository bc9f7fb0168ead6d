#ifndef MODCAST_CLIENT_SUPERVISOR_UPDATE_H_
#define MODCAST_CLIENT_SUPERVISOR_UPDATE_H_

#include <string>

#include "client/launch/inheritance.h"
#include "client/launch/launch.h"

namespace modcast {

// A launch's release, as children inherit it: "ID:CHANNEL".
inline std::string PinOf(const Launch& launch) {
  return Lookup(launch.environment, kReleaseVariable);
}

inline std::string ReleaseOf(const Launch& launch) {
  return PinOf(launch).substr(0, 2 * Digest::kSize);
}

// A move of the channel.
struct Update {
  std::string release;
  // How to start the command on that release, or why it cannot be.
  absl::StatusOr<Launch> launch;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_UPDATE_H_
