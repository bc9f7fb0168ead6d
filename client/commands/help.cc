#include "client/cli/command.h"
#include "client/cli/usage.h"

namespace modcast {
namespace {

struct HelpOptions {
  void Declare(Flags& flags) {
    page = flags.app().get_parent();
    const auto descend = [this](const std::string& word) {
      if (word == "settings") of_settings = true;
      if (of_settings) return absl::OkStatus();
      if (std::ranges::count(NextWords(*page, ""), word) == 0) {
        return Invalid(DescribeUnknown(*page, word));
      }
      page = page->get_subcommand(word);
      return absl::OkStatus();
    };
    flags.Parsed("COMMAND", descend, "Or 'settings'")
        ->expected(1, 2)
        ->allow_extra_args();
  }

  const CLI::App* page = nullptr;
  bool of_settings = false;
};

void HelpCommand(const HelpOptions& options) {
  if (!options.of_settings) {
    return PrintBytes(options.page->get_formatter()->make_help(
        options.page, "", CLI::AppFormatMode::Normal));
  }
  CLI::App app;
  CommonOptions unused;
  const Flags flags(app, unused, "Settings");
  const auto is_setting = [](auto* flag) {
    return flag->get_group() == "Settings";
  };
  PrintBytes(
      "Every command takes these flags. A flag wins over its variable, and "
      "that\n"
      "over ~/.config/modcast/config.toml and /etc/modcast/config.toml.\n" +
      HelpFormatter().make_group("Settings", false,
                                 std::as_const(app).get_options(is_setting)));
}

const Command kHelp("help", Task::kHelp,
                    "Show a command's help, or the common settings",
                    "modcast help token create", HelpCommand);

}  // namespace
}  // namespace modcast
