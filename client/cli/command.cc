#include "client/cli/command.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iostream>
#include <sstream>

#include "client/cli/usage.h"
#include "proto/transport.h"
#include "release/secrets.h"
#include "release/version.h"

namespace modcast {
namespace {

constexpr std::array kHeadings = {"Commands to ship code",
                                  "Commands to run code",
                                  "Commands to inspect releases",
                                  "Commands to see who runs what",
                                  "Commands to administer",
                                  "Commands for help",
                                  ""};

constexpr char kSettingsHint[] =
    "\n\n'modcast help settings' lists --server, --channel and the other "
    "flags\nthat every command takes.";

std::vector<const Command*>& AllCommands() {
  static auto* const all = new std::vector<const Command*>;
  return *all;
}

// Parsing sets `action` to that of the command that it finds.
void DeclareCommands(CLI::App& root, CommonOptions& common,
                     Handler::Action& action) {
  std::ranges::sort(AllCommands(), {}, [](const Command* each) {
    return std::pair(each->task, std::string_view(each->name));
  });
  for (const Command* each : AllCommands()) {
    const auto& [name, task, summary, example, handler] = *each;
    const char* child = std::strchr(name, ' ');
    CLI::App& app = child ? *root.get_subcommand(std::string(name, child))
                                 ->add_subcommand(child + 1, summary)
                          : *root.add_subcommand(name, summary);
    app.group(child ? "Commands" : kHeadings[static_cast<size_t>(task)]);
    app.footer(absl::StrCat("Example:\n  ", example, kSettingsHint));
    Flags flags(app, common);
    const Handler::Action own = handler.declare(flags);
    app.require_subcommand(own == nullptr, 1);
    app.preparse_callback([&action, own](size_t /*rest*/) { action = own; });
  }
}

// A word that was not understood explains more than what followed from it.
std::string Explain(const CLI::App& command, const CLI::ParseError& error) {
  const std::vector<std::string> rest = command.remaining();
  const bool is_unknown =
      !rest.empty() && rest[0] != "--" && !NextWords(command, rest[0]).empty();
  if (is_unknown || command.get_subcommands().empty()) {
    return absl::StrCat(
        is_unknown ? DescribeUnknown(command, rest[0]) : error.what(),
        "; see '", FullName(command), " --help'");
  }
  return Explain(*command.get_subcommands()[0], error);
}

}  // namespace

Command::Command(const char* name, Task task, const char* summary,
                 const char* example, Handler handler)
    : name(name),
      task(task),
      summary(summary),
      example(example),
      handler(std::move(handler)) {
  AllCommands().push_back(this);
}

Handler::Action Handler::WithContext(
    std::function<absl::Status(const Context&)> run) {
  return [run = std::move(run)](const CommonOptions& common) -> absl::Status {
    ASSIGN_OR_RETURN(LocalContext local, LocalContext::Create(common.settings));
    PrepareGrpc();  // After the context took the environment for children.
    return run({std::move(local), common.json});
  };
}

int RunCommandLine(std::vector<std::string> words) {
  CLI::App root("Publishes Python code to a server, and runs programs from it.",
                "modcast");
  root.formatter(std::make_shared<HelpFormatter>());
  root.get_formatter()->label("SUBCOMMAND", "COMMAND");
  root.set_version_flag(
      "--version", [&] { return VersionText(root.count("--libraries") > 0); });
  root.add_flag("--libraries")
      ->description("With --version, list the libraries that are linked in")
      ->needs("--version");
  root.require_subcommand(0, 1);
  root.footer(
      absl::StrCat("Example:\n  modcast publish ./mylib\n"
                   "  modcast run -- python -c 'import mylib'",
                   kSettingsHint));
  CommonOptions common;
  const Flags before_the_command(root, common);
  Handler::Action action;
  DeclareCommands(root, common, action);
  try {
    ParseWords(root, std::move(words), common);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) {
      std::ostringstream page;
      root.exit(error, page);
      PrintBytes(page.str());
      return 0;
    }
    Say("modcast: " + Printable(WithoutSecrets(Explain(root, error))));
    return 2;
  }
  if (action == nullptr) {
    std::cerr << root.help();
    return 2;
  }
  const absl::Status status = action(common);
  if (!status.ok()) Say(absl::StrCat("modcast: ", status.message()));
  return status.ok() ? 0 : 1;
}

}  // namespace modcast
