#ifndef MODCAST_CLIENT_FLAGS_FLAGS_H_
#define MODCAST_CLIENT_FLAGS_FLAGS_H_

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/status.h"

namespace modcast {

// What a command line gives, whatever the command.
struct CommonOptions {
  Environment settings;  // The flags that are settings, as their variables.
  bool json = false;
  std::vector<std::string> after_dashes;  // The command that `run` is to run.
};

// Declares what one command takes. A `spec` is a name and its value's, as in
// "-n,--limit N"; one without dashes is an argument.
class Flags {
 public:
  // Declares --json and the common settings, which help shows under `heading`.
  Flags(CLI::App& app, CommonOptions& common, const std::string& heading = "");

  CLI::App& app() { return app_; }
  CommonOptions& common() { return common_; }

  // It must be UTF-8, and not empty.
  CLI::Option* Word(const std::string& spec, std::string& out,
                    const std::string& help);
  CLI::Option* Ref(std::string& out) {
    return Word("REF", out, "A channel, CHANNEL@N, or a release's id");
  }
  CLI::Option* Switch(const std::string& spec, bool& out,
                      const std::string& help) {
    return app_.add_flag(spec, out, help);
  }
  // From 1 to `most`.
  CLI::Option* Count(const std::string& spec, int64_t& out,
                     const std::string& help, int64_t most = INT64_MAX);
  // It takes one value each time it is given.
  template <typename T>
  CLI::Option* Repeated(const std::string& spec, std::vector<T>& out,
                        const std::string& help) {
    return Typed(spec, app_.add_option(Name(spec), out, help))
        ->allow_extra_args(false);
  }
  // `take` is given the value; its error is a usage error.
  CLI::Option* Parsed(const std::string& spec,
                      std::function<absl::Status(const std::string&)> take,
                      const std::string& help);

  // `parse` gives the value for `out`, or a usage error.
  template <typename T, typename Parser>
  CLI::Option* Value(const std::string& spec, T& out, Parser parse,
                     const std::string& help) {
    const auto take = [&out, parse](const std::string& text) -> absl::Status {
      ASSIGN_OR_RETURN(out, parse(text));
      return absl::OkStatus();
    };
    return Parsed(spec, take, help);
  }
  // For a command that searches, where these settings would pass for filters.
  void RefuseHostAndChannel();

  // These set a variable: to the flag's values, joined by commas, or for a flag
  // that takes none, as `assignment` says ("NAME=VALUE").
  CLI::Option* Setting(const std::string& spec, const std::string& variable,
                       const std::string& help);
  CLI::Option* SettingSwitch(const std::string& spec,
                             const std::string& assignment,
                             const std::string& help);
  void Python() {
    Setting("--python EXE", "MODCAST_PYTHON", "Default: python3");
  }

 private:
  static std::string Name(const std::string& spec);
  static CLI::Option* Typed(const std::string& spec, CLI::Option* option);

  CLI::App& app_;
  CommonOptions& common_;
};

// Parses the arguments after the program's name. Throws what CLI11 throws.
void ParseWords(CLI::App& app, std::vector<std::string> words,
                CommonOptions& common);

}  // namespace modcast

#endif  // MODCAST_CLIENT_FLAGS_FLAGS_H_
