#ifndef MODCAST_CLIENT_CLI_COMMAND_LINE_H_
#define MODCAST_CLIENT_CLI_COMMAND_LINE_H_

#include <string>
#include <vector>

namespace modcast {

// Runs the command that the arguments after the program's name spell. Returns
// the exit code: 1 for a failure, and 2 for wrong usage.
int RunCommandLine(std::vector<std::string> words);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMMAND_LINE_H_
