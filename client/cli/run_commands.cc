#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "client/agent/inheritance.h"
#include "client/cli/channel_follower.h"
#include "client/cli/command_check.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"

namespace modcast {
namespace {

// The directory that holds the Python package and its sitecustomize.
absl::StatusOr<fs::path> FindBootstrap() {
  ASSIGN_OR_RETURN(const fs::path program, OwnExecutable());
  fs::path directory =
      program.parent_path().parent_path() / "share/modcast/python";
  if (Exists(directory / "sitecustomize.py")) return directory;
  return absl::FailedPreconditionError(directory.string() +
                                       " is missing; install modcast again");
}

// The environment in which Pythons run the release that the agent picks.
absl::StatusOr<Environment> EnvironmentWithRelease(const Context& context) {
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

// The environment in which one Python picks the release. So the interpreter
// starts while the agent does, and while the server is being asked.
absl::StatusOr<Environment> EnvironmentForPython(const Context& context) {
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

absl::StatusOr<Launch> PlanLaunch(const Context& context) {
  const std::vector<std::string>& command = context.arguments.inputs;
  const bool python_picks = context.arguments.on_update != "restart" &&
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
  if (context.arguments.on_update == "swap") {
    environment["MODCAST_ON_UPDATE"] = "swap";
  }
  return Launch{*program, command, std::move(environment)};
}

void PrintOrigins(const report::Why& report) {
  for (const report::Origin& origin : report.origins()) {
    PrintLine(absl::StrCat(
        origin.used() ? "used      " : "shadowed  ", origin.origin(),
        origin.served()
            ? " (release " + report.release().substr(0, Digest::kShortHexSize) +
                  ")"
            : " (local)"));
  }
}

}  // namespace

absl::Status RunProgramCommand(const Context& context) {
  const std::string& on_update = context.arguments.on_update;
  if (!on_update.empty() && !context.settings.channel.follows_channel()) {
    return Invalid("--on-update needs a channel, but '",
                   context.settings.channel.str(), "' never moves");
  }
  ASSIGN_OR_RETURN(const Launch launch, PlanLaunch(context));
  if (on_update != "restart") {
    return Exec(launch.program, launch.command, launch.environment);
  }
  return Supervise(
      launch,
      [follower = ChannelFollower(context, PlanLaunch, launch)]() mutable {
        return follower.Next();
      },
      absl::Seconds(context.arguments.stop_timeout));
}

absl::Status WhyCommand(const Context& context) {
  const std::string& module = context.arguments.name;
  RETURN_IF_ERROR(SplitModuleName(module).status());
  ASSIGN_OR_RETURN(const Environment environment,
                   EnvironmentWithRelease(context));
  ASSIGN_OR_RETURN(const ScopedDirectory scratch, ScopedDirectory::Create());
  const fs::path answer = scratch.path() / "answer";
  const std::vector<std::string> command = {
      context.settings.python, "-c",
      "import sys, modcast._why; modcast._why.main(*sys.argv[1:])", module,
      answer};
  RETURN_IF_ERROR(CheckCommandGetsRelease(command, environment));
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand(command, environment));
  if (result.exit_code != 0) return absl::UnknownError(Trim(result.output));
  ASSIGN_OR_RETURN(const std::string rows, ReadFile(answer));

  report::Why report;
  report.set_module(module);
  report.set_release(
      Lookup(environment, kReleaseVariable).substr(0, 2 * Digest::kSize));
  bool importable = false;
  for (const absl::string_view row :
       absl::StrSplit(rows, '\0', absl::SkipEmpty())) {
    report::Origin& origin = *report.add_origins();
    origin.set_used(row[0] == '1');
    origin.set_served(row[1] == '1');
    origin.set_origin(Printable(row.substr(2)));
    importable |= origin.used();
  }
  context.arguments.json ? PrintJson(report) : PrintOrigins(report);
  if (importable) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat(
      context.settings.python, " would not find a module named '", module, "'",
      report.origins().empty() ? "" : ": another package hides its parent"));
}

}  // namespace modcast
