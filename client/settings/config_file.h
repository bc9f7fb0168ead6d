#ifndef MODCAST_CLIENT_SETTINGS_CONFIG_FILE_H_
#define MODCAST_CLIENT_SETTINGS_CONFIG_FILE_H_

#include <map>
#include <string>

#include "base/file.h"

namespace modcast {

// The keys of a flat TOML file, with their values as text. Empty if the file
// does not exist.
absl::StatusOr<std::map<std::string, std::string>> ReadConfigFile(
    const fs::path& path);

}  // namespace modcast

#endif  // MODCAST_CLIENT_SETTINGS_CONFIG_FILE_H_
