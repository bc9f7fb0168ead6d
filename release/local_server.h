#ifndef MODCAST_RELEASE_LOCAL_SERVER_H_
#define MODCAST_RELEASE_LOCAL_SERVER_H_

#include <filesystem>
#include <optional>

#include "base/environment.h"

namespace modcast {

// Where a server and a client with no settings find each other.

inline constexpr int kDefaultPort = 7411;

// The file of the admin token, in the data directory.
inline constexpr char kAdminTokenFile[] = "admin.token";

inline std::optional<std::filesystem::path> DefaultDataDirectory(
    const Environment& environment) {
  const auto base = XdgDirectory(environment, "XDG_DATA_HOME", ".local/share");
  return base ? std::optional(*base / "modcast") : std::nullopt;
}

}  // namespace modcast

#endif  // MODCAST_RELEASE_LOCAL_SERVER_H_
