#ifndef MODCAST_CLIENT_CLI_USAGE_H_
#define MODCAST_CLIENT_CLI_USAGE_H_

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace modcast {

// CLI11's pages, with "-- COMMAND" in the usage of a command that runs one.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override;
  // Only the name of its value, without CLI11's notation for constraints.
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_expected() == 0 ? "" : " " + option->get_type_name();
  }
};

// "modcast token create".
std::string FullName(const CLI::App& command);

// What may follow `command`: its flags if `typed` starts one, or else its
// subcommands.
std::vector<std::string> NextWords(const CLI::App& command,
                                   const std::string& typed);

// Says that `command` has no such flag or subcommand, and what may be meant.
std::string DescribeUnknown(const CLI::App& command, const std::string& typed);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_USAGE_H_
