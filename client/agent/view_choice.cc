#include "client/agent/view_choice.h"

#include <unistd.h>

#include <cerrno>
#include <string>

#include "absl/strings/str_replace.h"
#include "client/launch/inheritance.h"

namespace modcast {
namespace {

// The importer relies on CPython's private names, which any version may change.
constexpr int kNewestMinor = 15;

absl::StatusOr<fs::path> StateDirectory(const Settings& settings,
                                        const Environment& environment,
                                        const CacheLayout& layout) {
  if (!settings.state_directory.empty()) return settings.state_directory;
  if (const auto base =
          XdgDirectory(environment, "XDG_STATE_HOME", ".local/state")) {
    // A full disk must not pass for a home that can never be written to.
    const fs::path directory = *base / "modcast";
    if (access(directory.c_str(), W_OK) == 0) return directory;
    std::error_code error;
    fs::create_directories(directory, error);
    if (error == std::errc::no_space_on_device || error.value() == EDQUOT) {
      return FileError("create", directory, error);
    }
    if (!error && access(directory.c_str(), W_OK) == 0) return directory;
  }
  return layout.spare_state();
}

}  // namespace

absl::StatusOr<ViewSpec> ChooseViewSpec(const Sender& sender,
                                        const Settings& settings,
                                        const Digest& release,
                                        const CacheLayout& layout) {
  ViewSpec spec;
  ASSIGN_OR_RETURN(spec.target, sender.target);
  const fs::path python = sender.python.value_or("");
  if (spec.target.interpreter.minor > kNewestMinor) {
    return FailedPrecondition(python.string(), " is Python 3.",
                              spec.target.interpreter.minor,
                              ", and this modcast works with 3.10 to 3.",
                              kNewestMinor, "; install a newer modcast");
  }
  // The interpreter itself may be a link, out of its environment.
  std::error_code error;
  spec.python = fs::canonical(python.parent_path(), error) / python.filename();
  if (error) spec.python = python;
  if (!spec.python.is_absolute())
    return Invalid("the request does not name its interpreter");
  if (sender.owner && sender.state) {
    spec.owner = *sender.owner;
    spec.state = *sender.state;
    return spec;
  }
  const auto& channel = settings.channel.channel();
  spec.owner = channel ? channel->str() : release.Hex();
  ASSIGN_OR_RETURN(const fs::path state,
                   StateDirectory(settings, sender.env, layout));
  spec.state = state / absl::StrReplaceAll(spec.owner, {{"/", "%"}});
  return spec;
}

Environment VariablesToSave(const Sender& sender, const Settings& settings,
                            const Digest& release, const ViewSpec& spec) {
  // A swap may have brought another channel's release here.
  const auto& channel = settings.channel.channel();
  const std::string ref = channel && channel->str() == spec.owner
                              ? settings.channel.str()
                              : release.Hex();
  Environment saved = {
      {"owner", spec.owner},
      {"state", spec.state},
      {"MODCAST_CHANNEL", ref},
      {kReleaseVariable, absl::StrCat(release.Hex(), ":", ref)}};
  saved.insert(settings.absolute_paths.begin(), settings.absolute_paths.end());
  for (const char* name :
       {"MODCAST_SERVER", "MODCAST_HOST", "MODCAST_AGENT_IDLE",
        "MODCAST_CACHE_SIZE", "MODCAST_SPOOL_SIZE", "HOME", "XDG_CONFIG_HOME",
        "XDG_DATA_HOME"}) {
    if (sender.env.contains(name)) saved[name] = sender.env.at(name);
  }
  return saved;
}

}  // namespace modcast
