#include "client/cli/command.h"
#include "client/cli/usage.h"

namespace modcast {
namespace {

struct HelpOptions {
  void Declare(Flags& flags) {
    page = flags.app().get_parent();
    flags.Repeated("COMMAND", words, "Or 'settings'")->allow_extra_args();
    flags.app().callback([this] {
      if (!words.empty() && words[0] == "settings") page = nullptr;
      for (size_t i = 0; page != nullptr && i < words.size(); ++i) {
        if (std::ranges::count(NextWords(*page, ""), words[i]) == 0) {
          throw CLI::ValidationError(DescribeUnknown(*page, words[i]));
        }
        page = page->get_subcommand(words[i]);
      }
    });
  }

  std::vector<std::string> words;
  const CLI::App* page = nullptr;  // Null for the settings.
};

void HelpCommand(const HelpOptions& options) {
  if (options.page != nullptr) {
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
      "Every command takes these. A flag wins over its variable, which wins\n"
      "over config.toml (token_file = ...) in ~/.config/modcast and then in\n"
      "/etc/modcast. The manual's reference has the settings with no flag.\n" +
      HelpFormatter().make_group("Settings", false,
                                 std::as_const(app).get_options(is_setting)));
}

const Command kHelp("help", Task::kHelp,
                    "Show a command's help, or the common settings",
                    "modcast help token create", HelpCommand);

}  // namespace
}  // namespace modcast
