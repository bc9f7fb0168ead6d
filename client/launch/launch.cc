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
// starts while the agent does, and while the server is being asked.
absl::StatusOr<Environment> EnvironmentForPython(const LocalContext& context) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const std::string ticket = NewTicket();
  RETURN_IF_ERROR(
      agent.Tell(context.AgentRequest("expect").Add("ticket", ticket)));
  Environment environment = context.environment;
  environment[kReleaseVariable] = ticket;
  environment["PYTHONPATH"] =
      PutFirst(Lookup(environment, "PYTHONPATH"), bootstrap);
  return environment;
}

}  // namespace

absl::Status Launch::Exec() const {
  return modcast::Exec(program, command, environment);
}

absl::StatusOr<Environment> EnvironmentWithRelease(
    const LocalContext& context) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  ASSIGN_OR_RETURN(const Message reply,
                   agent.Call(context.AgentRequest("resolve").Add(
                       "bootstrap", bootstrap.native())));
  // Without inheritance each Python asks for itself, and warns for itself.
  if (!reply.Get("warning").empty() && context.settings.inherit) {
    Say("modcast: " + reply.Get("warning"));
  }
  Environment environment = reply.GetEnvironment("env");
  environment.insert(context.environment.begin(), context.environment.end());
  return environment;
}

absl::StatusOr<Launch> PlanLaunch(const LocalContext& context,
                                  const std::vector<std::string>& command,
                                  const std::string& on_update) {
  if (!on_update.empty() && !context.settings.channel.follows_channel()) {
    return Invalid("--on-update needs a channel, but '",
                   context.settings.channel.str(), "' never moves");
  }
  const bool python_picks = on_update != "restart" &&
                            !context.environment.contains(kReleaseVariable) &&
                            IsPlainPython(command, context.environment);
  ASSIGN_OR_RETURN(Environment environment,
                   python_picks ? EnvironmentForPython(context)
                                : EnvironmentWithRelease(context));
  const std::optional<fs::path> program = FindProgram(command[0], environment);
  if (!program) return absl::NotFoundError(command[0] + ": command not found");
  if (!python_picks)
    RETURN_IF_ERROR(CheckCommandGetsRelease(command, environment));
  // A nested run does not swap unless it is told to.
  environment.erase("MODCAST_ON_UPDATE");
  if (on_update == "swap") {
    environment["MODCAST_ON_UPDATE"] = "swap";
  }
  return Launch{*program, command, std::move(environment)};
}

}  // namespace modcast
