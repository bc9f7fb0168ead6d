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

Environment VariablesToSave(const Sender& sender, const ViewReply& reply) {
  Environment saved = {{"owner", reply.owner}, {"state", reply.state}};
  for (const char* name :
       {"MODCAST_CHANNEL", "MODCAST_SERVER", "MODCAST_TOKEN_FILE",
        "MODCAST_CA_FILE", "MODCAST_TRUST", "MODCAST_HOST",
        "MODCAST_AGENT_IDLE", "MODCAST_CACHE_SIZE", "MODCAST_SPOOL_SIZE",
        "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"}) {
    // The reply's paths are absolute.
    const Environment& source =
        reply.env.contains(name) ? reply.env : sender.env;
    if (source.contains(name)) saved[name] = source.at(name);
  }
  saved[kReleaseVariable] = absl::StrCat(reply.release.Hex(), ":", reply.ref);
  return saved;
}

}  // namespace modcast
