#include "client/cli/context.h"

#include <utility>

#include "client/agent/inheritance.h"
#include "client/settings/cache_directory.h"

namespace modcast {

absl::StatusOr<Context> Context::Create(Arguments arguments) {
  Environment environment = CurrentEnvironment();
  if (arguments.settings.contains("MODCAST_TOKEN_FILE")) {
    environment.erase("MODCAST_TOKEN");
  }
  // Naming a channel asks where it is now, whatever a parent process runs.
  if (arguments.settings.contains("MODCAST_CHANNEL")) {
    environment.erase(kReleaseVariable);
  }
  for (const auto& [name, value] : arguments.settings)
    environment[name] = value;
  std::error_code deleted;
  fs::path directory = fs::current_path(deleted);
  if (deleted) directory = "/";
  ASSIGN_OR_RETURN(Settings settings, Settings::Load(environment, directory));
  return Context{std::move(arguments), std::move(environment),
                 std::move(directory), std::move(settings)};
}

absl::StatusOr<std::unique_ptr<Server>> Context::OpenServer(
    bool inspecting) const {
  if (settings.offline) {
    return absl::FailedPreconditionError(
        "this command needs the server, but MODCAST_OFFLINE is set");
  }
  ASSIGN_OR_RETURN(Access access, settings.LoadAccess());
  return std::make_unique<Server>(
      std::move(access),
      CallerOptions{.host = settings.host, .inspecting = inspecting});
}

absl::StatusOr<Ref> Context::RefOrChannel(const std::string& text) const {
  return text.empty() ? settings.channel : Ref::Parse(text);
}

absl::StatusOr<Resolved> Context::ResolveRef(Server& server,
                                             const std::string& text) const {
  ASSIGN_OR_RETURN(const Ref ref, RefOrChannel(text));
  return Resolve(server, ref, {.host = settings.host});
}

absl::StatusOr<MoveOptions> Context::MoveOptionsFor(
    const std::string& channel, v1::Move::Action action) const {
  ASSIGN_OR_RETURN(const ChannelName name, ChannelName::Parse(channel));
  MoveOptions options{
      .channel = name, .action = action, .message = arguments.message};
  if (!arguments.if_at.empty()) {
    ASSIGN_OR_RETURN(options.if_at, Ref::Parse(arguments.if_at));
  }
  return options;
}

absl::StatusOr<AgentClient> Context::OpenAgent() const {
  ASSIGN_OR_RETURN(fs::path cache, ChooseCacheDirectory(settings, environment));
  return AgentClient(std::move(cache), settings.agent_idle);
}

Message Context::AgentRequest(absl::string_view op) const {
  return Message()
      .Add("op", op)
      .Add("cwd", directory.native())
      .Add("env", environment);
}

}  // namespace modcast
