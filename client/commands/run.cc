#include "client/cli/command.h"
#include "client/flags/run_options.h"
#include "client/supervisor/supervisor.h"

namespace modcast {
namespace {

// client/front.cc runs it without starting this program.
absl::Status RunProgramCommand(const Context& context,
                               const RunOptions& options) {
  return RunProgram(context, options.command, options.policy);
}

const Command kRun("run", Task::kRun,
                   "Run a command, with its Pythons importing from a channel",
                   "modcast run --channel prod -- python -m mylib.job",
                   RunProgramCommand);

}  // namespace
}  // namespace modcast
