#ifndef MODCAST_CLIENT_CLI_SYNTAX_H_
#define MODCAST_CLIENT_CLI_SYNTAX_H_

// What the commands take, group by group, and the flags that groups share.

#include <CLI/CLI.hpp>
#include <span>
#include <string>
#include <vector>

#include "client/cli/arguments.h"
#include "client/cli/commands.h"

namespace modcast {

struct Command {
  const char* name;
  const char* summary;
  const char* example;
  absl::Status (*run)(const Context&);
  void (*declare)(CLI::App&, Arguments&);
  std::span<const Command> children;
};

std::span<const Command> MoveCommands();    // move_syntax.cc
std::span<const Command> HostCommands();    // host_syntax.cc
std::span<const Command> BrowseCommands();  // browse_syntax.cc
std::span<const Command> AdminCommands();   // admin_syntax.cc

inline void DeclareNothing(CLI::App& /*app*/, Arguments& /*out*/) {}

// --json, and the settings that every command takes.
void AddCommonFlags(CLI::App& app, Arguments& out);
// A flag that sets `variable` to `value`.
void AddSwitch(CLI::App& app, Arguments& out, const std::string& flag,
               const std::string& variable, const std::string& value,
               const std::string& help);
void AddPython(CLI::App& app, Arguments& out);
void AddLimit(CLI::App& app, Arguments& out);

// What `run` takes, which both programs read.
void DeclareRun(CLI::App& app, Arguments& out);
// Parses the arguments after the program's name into `out`, for which `app` has
// been declared. Throws what CLI11 throws.
void ParseWords(CLI::App& app, std::vector<std::string> words, Arguments& out);

// An argument or flag that must be UTF-8, and not empty.
CLI::Option* AddWord(CLI::App& app, const std::string& name, std::string& out,
                     const std::string& help);
CLI::Option* AddRef(CLI::App& app, Arguments& out);

// A flag that takes one value each time it is given.
template <typename T>
CLI::Option* AddRepeated(CLI::App& app, const std::string& flag,
                         std::vector<T>& out, const std::string& type,
                         const std::string& help) {
  return app.add_option(flag, out, help)
      ->allow_extra_args(false)
      ->type_name(type);
}

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_SYNTAX_H_
