#include "client/cli/command_line.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "base/text.h"
#include "client/cli/syntax.h"
#include "release/secrets.h"
#include "release/version.h"

namespace modcast {
namespace {

void AddCommand(CLI::App& parent, const Command& command,
                const std::vector<std::string>& words, Invocation& invocation) {
  CLI::App& app =
      *parent.add_subcommand(command.name, command.summary)->group("Commands");
  // Declaring every command's flags would add to the start of every program.
  if (std::ranges::count(words, command.name) == 0) return;
  app.footer(absl::StrCat("Example:\n  ", command.example));
  app.preparse_callback(
      [&](size_t /*rest*/) { invocation.command = command.run; });
  AddCommonFlags(app, invocation.arguments);
  command.declare(app, invocation.arguments);
  app.require_subcommand(command.run == nullptr, 1);
  for (const Command& child : command.children)
    AddCommand(app, child, words, invocation);
}

}  // namespace

std::variant<Invocation, int> ParseCommandLine(std::vector<std::string> words) {
  Invocation invocation;
  CLI::App app("Publishes Python code to a server, and runs programs from it.",
               "modcast");
  app.set_version_flag("--version", kVersion);
  app.footer(
      "Example:\n  modcast publish ./mylib\n  modcast run -- python -c 'import "
      "mylib'\n\n"
      "'modcast COMMAND --help' shows a command's flags.");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.require_subcommand(0, 1);
  AddCommonFlags(app, invocation.arguments);
  for (const auto group :
       {MoveCommands(), HostCommands(), BrowseCommands(), AdminCommands()}) {
    for (const Command& command : group)
      AddCommand(app, command, words, invocation);
  }

  try {
    ParseWords(app, std::move(words), invocation.arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    std::cerr << "modcast: " << Printable(WithoutSecrets(error.what()))
              << "; see 'modcast "
              << (chosen.empty() ? "" : chosen[0]->get_name() + " ")
              << "--help'\n";
    return 2;
  }
  if (invocation.command != nullptr) return invocation;
  std::cerr << app.help();
  return 2;
}

}  // namespace modcast
