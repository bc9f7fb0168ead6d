#ifndef MODCAST_CLIENT_CLI_COMMAND_LINE_H_
#define MODCAST_CLIENT_CLI_COMMAND_LINE_H_

#include <string>
#include <variant>
#include <vector>

#include "client/cli/arguments.h"
#include "client/cli/commands.h"

namespace modcast {

struct Invocation {
  absl::Status (*command)(const Context&) = nullptr;
  Arguments arguments;
};

// Parses the arguments after the program's name. Gives an exit code instead if
// it printed help, the version or a usage error.
std::variant<Invocation, int> ParseCommandLine(std::vector<std::string> words);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMMAND_LINE_H_
