#ifndef MODCAST_CLIENT_CLI_COMMAND_H_
#define MODCAST_CLIENT_CLI_COMMAND_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/console.h"
#include "base/text.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "client/flags/flags.h"

namespace modcast {

// All that a file of client/commands/ needs to define a command: a struct of
// options with a method Declare(Flags&), a function, and a Command.

// What --help groups the commands by, in its order.
enum class Task { kShip, kRun, kInspect, kAudit, kAdminister, kHelp, kNone };

// What a command does, made from its function.
class Handler {
 public:
  using Action = std::function<absl::Status(const CommonOptions&)>;

  // NOLINTBEGIN(google-explicit-constructor)
  // It has no options; or with null, only subcommands.
  Handler(absl::Status (*run)(const Context&) = nullptr)
      : declare([run](Flags&) { return run ? WithContext(run) : nullptr; }) {}

  template <typename Options>
  Handler(absl::Status (*run)(const Context&, const Options&))
      : declare([run](Flags& flags) {
          const auto options = std::make_shared<Options>();
          options->Declare(flags);
          return WithContext(
              [=](auto& context) { return run(context, *options); });
        }) {}

  // It works even if the settings are wrong.
  template <typename Options>
  Handler(void (*run)(const Options&))
      : declare([run](Flags& flags) -> Action {
          const auto options = std::make_shared<Options>();
          options->Declare(flags);
          return [=](const CommonOptions&) {
            run(*options);
            return absl::OkStatus();
          };
        }) {}
  // NOLINTEND(google-explicit-constructor)

  // Declares the flags, and returns what to run once they are parsed.
  const std::function<Action(Flags&)> declare;

 private:
  static Action WithContext(std::function<absl::Status(const Context&)> run);
};

// One at namespace scope adds itself to the program.
struct Command {
  Command(const char* name, Task task, const char* summary, const char* example,
          Handler handler = {});

  const char* const name;  // A subcommand's is "token create".
  const Task task;         // With kNone, help does not list it.
  const char* const summary;
  const char* const example;
  const Handler handler;
};

// Runs the command that the arguments after the program's name spell. Returns
// the exit code: 1 for a failure, and 2 for wrong usage.
int RunCommandLine(std::vector<std::string> words);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMMAND_H_
