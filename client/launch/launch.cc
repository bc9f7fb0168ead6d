#include "client/launch/launch.h"

#include <optional>
#include <utility>

#include "base/console.h"
#include "base/subprocess.h"
#include "client/launch/command_check.h"
#include "client/launch/inheritance.h"
#include "client/launch/installation.h"

namespace modcast {
namespace {

// The environment in which one Python picks the release. So the interpreter
// starts while the agent does.
absl::StatusOr<Environment> EnvironmentForPython(const LocalContext& context) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  RETURN_IF_ERROR(agent.Connect().status());
  Environment environment = context.environment;
  environment[kReleaseVariable] = kStartedByRun;
  environment["PYTHONPATH"] =
      PutFirst(Lookup(environment, "PYTHONPATH"), bootstrap);
  return environment;
}

// Has the agent pick the release now, and fills in all of `launch` that
// follows.
absl::Status Resolve(const LocalContext& context, bool keeps_pin,
                     Launch& launch) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  ASSIGN_OR_RETURN(const ReleaseReply reply,
                   agent.Call(context.sender(),
                              ResolveRequest{bootstrap, /*worker=*/keeps_pin}));
  // Without inheritance each Python asks for itself, and warns for itself.
  if (!reply.warning.empty() && (context.settings.inherit || keeps_pin)) {
    Say("modcast: " + reply.warning);
  }
  launch.environment = reply.env;
  launch.environment.insert(context.environment.begin(),
                            context.environment.end());
  launch.logs = reply.logs;
  launch.host = reply.host;
  return absl::OkStatus();
}

}  // namespace

absl::Status Launch::Exec() const {
  return modcast::Exec(program, command, environment);
}

absl::StatusOr<Environment> EnvironmentWithRelease(
    const LocalContext& context) {
  Launch launch;
  RETURN_IF_ERROR(Resolve(context, /*keeps_pin=*/false, launch));
  return std::move(launch.environment);
}

absl::StatusOr<Launch> PlanLaunch(const LocalContext& context,
                                  const std::vector<std::string>& command,
                                  OnUpdate on_update) {
  if (on_update != OnUpdate::kNothing &&
      !context.settings.channel.follows_channel()) {
    return Invalid("--on-update needs a channel, but '",
                   context.settings.channel.str(), "' never moves");
  }
  Launch launch{.command = command};
  Environment& environment = launch.environment;
  const bool python_picks = !IsSupervised(on_update) &&
                            !context.environment.contains(kReleaseVariable) &&
                            IsPlainPython(command, context.environment);
  if (python_picks) {
    ASSIGN_OR_RETURN(environment, EnvironmentForPython(context));
  } else {
    RETURN_IF_ERROR(Resolve(context, IsSupervised(on_update), launch));
  }
  const std::optional<fs::path> program = FindProgram(command[0], environment);
  if (!program) return NotFound(command[0] + ": command not found");
  launch.program = *program;
  // A nested run does not swap unless it is told to, nor take its parent's
  // supervisor for its own if it has another way to update.
  environment.erase("MODCAST_ON_UPDATE");
  if (on_update != OnUpdate::kNothing) environment.erase("MODCAST_SUPERVISOR");
  if (!python_picks)
    RETURN_IF_ERROR(CheckCommandGetsRelease(command, environment));
  if (on_update == OnUpdate::kSwap) environment["MODCAST_ON_UPDATE"] = "swap";
  return launch;
}

}  // namespace modcast
