#ifndef MODCAST_BASE_ENVIRONMENT_H_
#define MODCAST_BASE_ENVIRONMENT_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace modcast {

using Environment = std::map<std::string, std::string>;

Environment CurrentEnvironment();

// The variable's value, or "" if it is unset.
std::string Lookup(const Environment& environment, const std::string& name);

// $PATH, or the usual directories if it is unset.
std::string SearchPath(const Environment& environment);

// An XDG base directory: `variable` if that is an absolute path, or else
// `below_home` in $HOME. Nothing if neither is set.
std::optional<std::filesystem::path> XdgDirectory(
    const Environment& environment, const std::string& variable,
    const std::filesystem::path& below_home);

}  // namespace modcast

#endif  // MODCAST_BASE_ENVIRONMENT_H_
