#include "client/launch/local_context.h"

#include <utility>

#include "client/launch/inheritance.h"
#include "client/settings/cache_directory.h"

namespace modcast {

absl::StatusOr<LocalContext> LocalContext::Create(const Environment& flags) {
  Environment environment = CurrentEnvironment();
  if (flags.contains("MODCAST_TOKEN_FILE")) {
    environment.erase("MODCAST_TOKEN");
  }
  // Naming a channel asks where it is now, whatever a parent process runs.
  if (flags.contains("MODCAST_CHANNEL")) {
    environment.erase(kReleaseVariable);
  }
  for (const auto& [name, value] : flags) environment[name] = value;
  std::error_code deleted;
  fs::path directory = fs::current_path(deleted);
  if (deleted) directory = "/";
  ASSIGN_OR_RETURN(Settings settings, Settings::Load(environment, directory));
  return LocalContext{std::move(environment), std::move(directory),
                      std::move(settings)};
}

absl::StatusOr<AgentClient> LocalContext::OpenAgent() const {
  ASSIGN_OR_RETURN(fs::path cache, ChooseCacheDirectory(settings, environment));
  return AgentClient(std::move(cache), settings.agent_idle);
}

}  // namespace modcast
