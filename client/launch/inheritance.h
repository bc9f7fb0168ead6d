#ifndef MODCAST_CLIENT_LAUNCH_INHERITANCE_H_
#define MODCAST_CLIENT_LAUNCH_INHERITANCE_H_

// How a process hands its release to its children, through the environment.

#include <optional>

#include "base/environment.h"
#include "base/file.h"
#include "client/settings/settings.h"
#include "release/digest.h"

namespace modcast {

// Holds an id and no path, so it means the same on any host.
inline constexpr char kReleaseVariable[] = "MODCAST_RELEASE";

// Its value when `modcast run` leaves it to a Python to ask for the release.
inline constexpr char kStartedByRun[] = "run:";

// The interpreter that runs the release. Other virtual environments' Pythons
// are left alone.
inline constexpr char kInterpreterVariable[] = "MODCAST_INTERPRETER";

// Under `modcast run`, the view that is the program's virtual environment. It
// is empty until there is one.
inline constexpr char kPrefixVariable[] = "MODCAST_PREFIX";

struct Inheritance {
  Digest release;
  bool stale = false;
};

// What the parent left, unless it was for another ref than `channel`: whoever
// sets a new channel for a child wants that channel.
std::optional<Inheritance> FindInheritance(const Environment& environment,
                                           const Ref& channel);

// The variables to set so that child Pythons run `inheritance`. `bootstrap` is
// the directory whose sitecustomize activates modcast.
Environment Bequeath(const Inheritance& inheritance, const Settings& settings,
                     const Environment& environment, const fs::path& bootstrap);

// The variables to set once `python` has been given the view at `prefix`.
Environment ActivateEnvironment(const Environment& environment,
                                const fs::path& python, const fs::path& prefix);

// `list`, such as $PATH, with `first` moved or added to its front.
std::string PutFirst(const std::string& list, const std::string& first);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_INHERITANCE_H_
