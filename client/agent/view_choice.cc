#include "client/agent/view_choice.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <string>

#include "absl/strings/str_replace.h"
#include "client/launch/inheritance.h"

namespace modcast {
namespace {

// The importer relies on CPython's private names, which any version may change.
constexpr int kNewestMinor = 15;

std::optional<fs::path> DefaultStateDirectory(Environment environment) {
  // A service that has no HOME must find what its user's other programs wrote.
  if (!environment.contains("HOME")) {
    passwd entry;
    passwd* found = nullptr;
    std::array<char, 4096> buffer;
    getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr && IsDirectory(found->pw_dir))
      environment["HOME"] = found->pw_dir;
  }
  const auto base = XdgDirectory(environment, "XDG_STATE_HOME", ".local/state");
  return base ? std::optional(*base / "modcast") : std::nullopt;
}

// The directory of the owner `name`, which is made.
absl::StatusOr<fs::path> ProvideState(const std::string& name,
                                      const Sender& sender,
                                      const Settings& settings,
                                      const CacheLayout& layout) {
  const std::string file = absl::StrReplaceAll(name, {{"/", "%"}});
  fs::path state = settings.state_directory;
  if (state.empty()) {
    state = DefaultStateDirectory(sender.env).value_or(layout.spare_state());
    std::error_code error;
    if (!IsDirectory(state / file)) fs::create_directories(state, error);
    // A full disk must not pass for a home that can never be written to.
    if (error == std::errc::no_space_on_device || error.value() == EDQUOT) {
      return FileError("create", state, error);
    }
    if (!IsDirectory(state / file) && access(state.c_str(), W_OK) != 0)
      state = layout.spare_state();
  }
  RETURN_IF_ERROR(MakeDirectories(state / file, 0700));
  return state / file;
}

// Whether `state` is for `store`. The first to ask gets it.
bool Claim(const fs::path& state, const std::string& store) {
  if (store.empty()) return true;
  const fs::path link = state / "store";
  std::error_code absent;
  return symlink(store.c_str(), link.c_str()) == 0 ||
         fs::read_symlink(link, absent) == store || absent;
}

// An interpreter may be a link out of its virtual environment. Any other link
// is only one more name for it.
fs::path RealInterpreter(const fs::path& python) {
  std::error_code error;
  const fs::path bin = fs::canonical(python.parent_path(), error);
  if (!error && Exists(bin.parent_path() / "pyvenv.cfg"))
    return bin / python.filename();
  const fs::path real = fs::canonical(python, error);
  return error ? python : real;
}

}  // namespace

absl::StatusOr<ViewSpec> ChooseViewSpec(const Sender& sender,
                                        const Settings& settings,
                                        const std::string& store,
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
  spec.python = RealInterpreter(python);
  if (!spec.python.is_absolute())
    return Invalid("the request does not name its interpreter");
  if (sender.owner && sender.state) {
    spec.owner = *sender.owner;
    spec.state = *sender.state;
    return spec;
  }
  const auto& channel = settings.channel.channel();
  spec.owner = channel ? channel->str() : release.Hex();
  ASSIGN_OR_RETURN(spec.state,
                   ProvideState(spec.owner, sender, settings, layout));
  if (channel && !Claim(spec.state, store)) {
    absl::StrAppend(&spec.owner, "@", store.substr(0, 12));
    ASSIGN_OR_RETURN(spec.state,
                     ProvideState(spec.owner, sender, settings, layout));
  }
  return spec;
}

bool IsOwnerOf(absl::string_view owner, absl::string_view channel) {
  return owner.substr(0, owner.find('@')) == channel;
}

Environment VariablesToSave(const Sender& sender, const Settings& settings,
                            const Digest& release, const ViewSpec& spec) {
  // A swap may have brought another channel's release here.
  const auto& channel = settings.channel.channel();
  const std::string ref = channel && IsOwnerOf(spec.owner, channel->str())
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
