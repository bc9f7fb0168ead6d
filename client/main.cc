#include <unistd.h>

#include <string>
#include <utility>
#include <vector>

#include "client/agent/daemon.h"
#include "client/agent/watchdog.h"
#include "client/cli/command.h"
#include "client/launch/agent_client.h"

namespace modcast {
namespace {

int Main(std::vector<std::string> words) {
  SurviveBrokenPipes();
  if (absl::Duration idle_time;
      words.size() == 3 && absl::ParseDuration(words[2], &idle_time)) {
    if (words[0] == kServeAsAgent) ServeAsAgent(words[1], idle_time);
    if (words[0] == kServeAsWatchdog) ServeAsWatchdog(words[1], idle_time);
  }
  // Static destructors would race with the threads that gRPC is still ending.
  _exit(RunCommandLine(std::move(words)));
}

}  // namespace
}  // namespace modcast

int main(int argc, char** argv) {
  return modcast::Main({argv + 1, argv + argc});
}
