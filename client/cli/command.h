#ifndef MODCAST_CLIENT_CLI_COMMAND_H_
#define MODCAST_CLIENT_CLI_COMMAND_H_

#include <functional>
#include <memory>
#include <vector>

#include "base/console.h"
#include "base/text.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "client/flags/flags.h"

namespace modcast {

// All that a file of client/commands/ needs to define a command: a struct of
// options with a method Declare(Flags&), a function, and a Registration.

// What --help groups the commands by, in its order.
enum class Task { kShip, kRun, kInspect, kAudit, kAdminister, kHelp, kNone };

struct Command {
  const char* name;  // A subcommand's is "token create".
  Task task;         // With kNone, help does not list it.
  const char* summary;
  const char* example;
};

// Adds a command to the program, when it is made at namespace scope.
class Registration {
 public:
  using Action = std::function<absl::Status(const CommonOptions&)>;

  // One that only has subcommands, or no options.
  explicit Registration(Command command,
                        absl::Status (*run)(const Context&) = nullptr)
      : Registration(command, [run](Flags&) {
          return run ? WithContext(run) : nullptr;
        }) {}

  template <typename Options>
  Registration(Command command,
               absl::Status (*run)(const Context&, const Options&))
      : Registration(command, [run](Flags& flags) {
          return WithContext(
              [run, options = Declared<Options>(flags)](
                  const Context& context) { return run(context, *options); });
        }) {}

  // One that works even if the settings are wrong.
  template <typename Options>
  Registration(Command command, void (*run)(const Options&))
      : Registration(command, [run](Flags& flags) -> Action {
          return [run, options = Declared<Options>(flags)](const auto&) {
            run(*options);
            return absl::OkStatus();
          };
        }) {}

  static std::vector<const Registration*>& All();

  const Command command;
  // Declares its flags, and returns what runs it once they are parsed.
  const std::function<Action(Flags&)> declare;

 private:
  Registration(Command command, std::function<Action(Flags&)> declare);

  static Action WithContext(std::function<absl::Status(const Context&)> run);

  template <typename Options>
  static std::shared_ptr<Options> Declared(Flags& flags) {
    const auto options = std::make_shared<Options>();
    options->Declare(flags);
    return options;
  }
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_COMMAND_H_
