#ifndef MODCAST_CLIENT_SETTINGS_CACHE_DIRECTORY_H_
#define MODCAST_CLIENT_SETTINGS_CACHE_DIRECTORY_H_

#include "client/settings/settings.h"

namespace modcast {

// The cache's directory, created if need be: local, able to hold programs, and
// closed to other users. The error names MODCAST_CACHE_DIR.
absl::StatusOr<fs::path> ChooseCacheDirectory(const Settings& settings,
                                              const Environment& environment);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SETTINGS_CACHE_DIRECTORY_H_
