#include "client/launch/launch.h"

#include <sys/file.h>

#include <optional>
#include <utility>

#include "base/console.h"
#include "base/subprocess.h"
#include "client/launch/command_check.h"
#include "client/launch/inheritance.h"
#include "client/launch/installation.h"
#include "client/launch/python.h"

namespace modcast {
namespace {

// Leaves it to the command, which is a Python, to pick the release. So the
// interpreter starts while the agent does.
absl::StatusOr<Launch> PlanPython(const LocalContext& context,
                                  const std::vector<std::string>& command) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  RETURN_IF_ERROR(agent.Connect().status());
  Launch launch{FindProgram(command[0], context.environment).value_or(""),
                command, context.environment};
  Environment& environment = launch.environment;
  environment[kReleaseVariable] = kStartedByRun;
  environment.try_emplace(kPrefixVariable);
  environment.erase(kInterpreterVariable);
  environment["PYTHONPATH"] =
      PutFirst(Lookup(environment, "PYTHONPATH"), bootstrap);
  return launch;
}

bool GoesBySettings(const Started& started, const Settings& settings) {
  return !started.python || (started.is_generic && settings.has_python);
}

void SetAll(const Environment& variables, Environment& environment) {
  for (const auto& [name, value] : variables) environment[name] = value;
}

// Nothing fetches files for a program that is not Python as it looks for them.
absl::Status FetchRest(const AgentClient& agent, const Sender& sender,
                       const ViewReply& view) {
  if (view.complete) return absl::OkStatus();
  RequireRequest request{view.release};
  // That is small, and is enough for it to list what is installed.
  if (view.frugal) request.metadata = "";
  Sender waiting = sender;
  if (view.stale) waiting.env["MODCAST_OFFLINE"] = "1";
  const absl::Status status = agent.Call(waiting, request).status();
  if (!absl::IsUnavailable(status)) RETURN_IF_ERROR(status);
  // It may well need only what is here.
  if (!status.ok())
    Say(absl::StrCat("modcast: part of the release is missing: ",
                     status.message()));
  return absl::OkStatus();
}

}  // namespace

absl::Status Launch::Exec() const {
  if (const auto view = File::Open(held_view, O_RDONLY); view.ok()) {
    // The command inherits the lock, on a descriptor that scripts do not use.
    constexpr int kHighDescriptor = 255;
    flock(view->fd(), LOCK_SH);
    fcntl(view->fd(), F_DUPFD, kHighDescriptor);
  }
  std::vector<std::string> arguments = command;
  // Python finds its environment by this word.
  if (IsInView(program)) arguments[0] = program;
  return modcast::Exec(program, arguments, environment);
}

absl::StatusOr<Launch> PlanResolvedLaunch(
    const LocalContext& context, const std::vector<std::string>& command,
    bool keeps_pin) {
  ASSIGN_OR_RETURN(const fs::path bootstrap, FindBootstrap());
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  Sender sender = context.sender();
  sender.bootstrap = bootstrap;
  ASSIGN_OR_RETURN(const auto release,
                   agent.Call(sender, ResolveRequest{/*worker=*/keeps_pin}));
  // Without inheritance each Python asks for itself, and warns for itself.
  if (!release.warning.empty() && (context.settings.inherit || keeps_pin)) {
    Say("modcast: " + release.warning);
  }
  Launch launch{.command = command,
                .environment = context.environment,
                .logs = release.logs,
                .host = release.host};
  Environment& environment = launch.environment;
  SetAll(release.env, environment);
  environment.try_emplace(kPrefixVariable);
  environment.erase(kInterpreterVariable);

  const Started started = FindStarted(command, environment, release.scripts);
  const bool goes_by_settings = GoesBySettings(started, context.settings);
  const std::string& named = context.settings.python;
  const absl::StatusOr<Python> python = Python::Recall(
      goes_by_settings ? FindProgram(named, environment).value_or(named)
                       : *started.python,
      agent.cache() / "pythons");
  // Without a Python there is no view yet. The first that starts gets one.
  if (started.script || (goes_by_settings && context.settings.has_python))
    RETURN_IF_ERROR(python.status());
  std::vector<std::string> actual = command;
  if (python.ok()) {
    sender.target = python->target();
    sender.python = python->executable;
    sender.env = environment;
    AttachRequest request;
    request.worker = true;  // It is to be the release that was just picked.
    request.program = request.script = started.script;
    request.resolved =
        keeps_pin || !context.environment.contains(kReleaseVariable);
    ASSIGN_OR_RETURN(const ViewReply view, agent.Call(sender, request));
    const bool is_python =
        started.script ? FindStarted({view.prefix + "/bin/" + *started.script},
                                     environment, {})
                             .python.has_value()
                       : started.python.has_value();
    if (!is_python) {
      launch.held_view = view.prefix;
      RETURN_IF_ERROR(FetchRest(agent, sender, view));
    }
    SetAll(view.env, environment);
    if (started.is_direct) actual[0] = view.prefix + "/bin/python";
  }
  const std::optional<fs::path> program = FindProgram(actual[0], environment);
  if (!program) return NotFound(command[0] + ": command not found");
  launch.program = *program;
  Environment for_trial = environment;
  for_trial.erase("MODCAST_ON_UPDATE");
  for_trial.erase("MODCAST_SUPERVISOR");
  RETURN_IF_ERROR(CheckCommandGetsRelease(actual, for_trial));
  return launch;
}

absl::StatusOr<Launch> PlanLaunch(const LocalContext& context,
                                  const std::vector<std::string>& command,
                                  OnUpdate on_update) {
  if (on_update != OnUpdate::kNothing &&
      !context.settings.channel.follows_channel()) {
    return Invalid("--on-update needs a channel, but '",
                   context.settings.channel.str(), "' never moves");
  }
  const bool python_picks =
      !IsSupervised(on_update) &&
      !context.environment.contains(kReleaseVariable) &&
      IsPlainPython(command, context.environment) &&
      !GoesBySettings(FindStarted(command, context.environment, {}),
                      context.settings);
  ASSIGN_OR_RETURN(Launch launch,
                   python_picks ? PlanPython(context, command)
                                : PlanResolvedLaunch(context, command,
                                                     IsSupervised(on_update)));
  Environment& environment = launch.environment;
  // A nested run does not swap unless it is told to, nor take its parent's
  // supervisor for its own if it has another way to update.
  environment.erase("MODCAST_ON_UPDATE");
  if (on_update != OnUpdate::kNothing) environment.erase("MODCAST_SUPERVISOR");
  if (on_update == OnUpdate::kSwap) environment["MODCAST_ON_UPDATE"] = "swap";
  return launch;
}

}  // namespace modcast
