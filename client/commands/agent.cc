#include "client/cli/command.h"

namespace modcast {
namespace {

absl::Status AgentStartCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  RETURN_IF_ERROR(agent.Connect().status());
  report::Start report;
  report.set_cache(agent.cache());
  return context.PrintReport(report, report.cache());
}

absl::Status AgentStopCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  ASSIGN_OR_RETURN(const bool stopped, agent.Stop(context.sender()));
  report::Stop report;
  report.set_stopped(stopped);
  return context.SayReport(
      report, stopped ? "The agent has stopped" : "No agent is running");
}

const Command kAgent("agent", Task::kRun,
                     "Start or stop the process that fills the cache",
                     "modcast agent stop");

const Command kAgentStart("agent start", Task::kRun,
                          "Start it now, and print its cache's directory",
                          "modcast agent start", AgentStartCommand);

const Command kAgentStop("agent stop", Task::kRun,
                         "Stop it, and wait until it has gone",
                         "modcast agent stop", AgentStopCommand);

}  // namespace
}  // namespace modcast
