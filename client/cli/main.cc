#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "client/agent/daemon.h"
#include "client/agent/standby.h"
#include "client/cli/command_line.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "proto/transport.h"

namespace modcast {
namespace {

absl::Status Execute(Invocation invocation) {
  ASSIGN_OR_RETURN(const Context context,
                   Context::Create(std::move(invocation.arguments)));
  PrepareGrpc();  // After the context took the environment for children.
  return invocation.command(context);
}

int Main(std::vector<std::string> words) {
  SurviveBrokenPipes();
  if (absl::Duration idle_time;
      words.size() == 3 && absl::ParseDuration(words[2], &idle_time)) {
    if (words[0] == kServeAsAgent) ServeAsAgent(words[1], idle_time);
    if (words[0] == kServeAsStandby) ServeAsStandby(words[1], idle_time);
  }
  auto parsed = ParseCommandLine(std::move(words));
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const absl::Status status = Execute(std::get<Invocation>(std::move(parsed)));
  if (!status.ok()) Say(absl::StrCat("modcast: ", status.message()));
  // Static destructors would race with the threads that gRPC is still ending.
  _exit(status.ok() ? 0 : 1);
}

}  // namespace
}  // namespace modcast

int main(int argc, char** argv) {
  return modcast::Main({argv + 1, argv + argc});
}
