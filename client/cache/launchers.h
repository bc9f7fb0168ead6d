#ifndef MODCAST_CLIENT_CACHE_LAUNCHERS_H_
#define MODCAST_CLIENT_CACHE_LAUNCHERS_H_

#include <optional>
#include <string>

#include "client/cache/cache_layout.h"
#include "release/release.h"

namespace modcast {

// A directory for PATH, with a stand-in for each script of `release`; nothing
// if it has none. A stand-in starts `python`, which fetches the real script for
// its own kind and runs it, so no script is downloaded before it is used.
absl::StatusOr<std::optional<fs::path>> ProvideLaunchers(
    const CacheLayout& layout, const Release& release,
    const std::string& python);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_LAUNCHERS_H_
