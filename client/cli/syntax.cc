#include "client/cli/syntax.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/times.h"
#include "client/settings/settings.h"

namespace modcast {
namespace {

// What is wrong with a flag's value, or "".
std::string ComplaintAbout(const std::string& variable,
                           const std::string& text) {
  // An empty value, from an unset shell variable, must not mean the default.
  if (Trim(text).empty()) return "it is empty";
  // Faults of other settings are reported when they are all loaded.
  const absl::Status status = Settings::Load({{variable, text}}, "/").status();
  absl::string_view message = status.message();
  return absl::ConsumePrefix(&message, variable + ": ") ? std::string(message)
                                                        : "";
}

void AddSetting(CLI::App& app, Arguments& out, const std::string& flag,
                const std::string& variable, const std::string& type,
                const std::string& help) {
  app.add_option_function<std::string>(
         flag,
         [&out, variable](const std::string& text) {
           out.settings[variable] = text;
         },
         absl::StrCat(help, " [", variable, "]"))
      ->type_name(type)
      ->check([variable](const std::string& text) {
        return ComplaintAbout(variable, text);
      })
      ->group("Settings");
}

// A setting that is a list. Its flag repeats.
void AddGlobs(CLI::App& app, Arguments& out, const std::string& flag,
              const std::string& variable, const std::string& help) {
  app.add_option_function<std::vector<std::string>>(
         flag,
         [&out, variable](const std::vector<std::string>& globs) {
           out.settings[variable] = absl::StrJoin(globs, ",");
         },
         absl::StrCat(help, " [", variable, "]"))
      ->type_name("GLOB")
      ->allow_extra_args(false)
      ->check([variable](const std::string& text) {
        return ComplaintAbout(variable, text);
      });
}

// Seconds, or a length of time with its unit.
absl::StatusOr<absl::Duration> ParseSeconds(absl::string_view text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds)) return ParseLengthOfTime(text);
  if (seconds >= 0) return absl::Seconds(seconds);
  return Invalid("'", text, "' is not a number of seconds");
}

CLI::Option* AddSeconds(CLI::App& app, const std::string& flag,
                        absl::Duration& out, const std::string& help) {
  return app
      .add_option_function<std::string>(
          flag, [&out](const std::string& text) { out = *ParseSeconds(text); },
          absl::StrCat(help, " (default: ", absl::ToInt64Seconds(out), ")"))
      ->type_name("SECONDS")
      ->check([](const std::string& text) {
        return std::string(ParseSeconds(text).status().message());
      });
}

}  // namespace

void AddSwitch(CLI::App& app, Arguments& out, const std::string& flag,
               const std::string& variable, const std::string& value,
               const std::string& help) {
  app.add_flag_callback(
         flag, [&out, variable, value] { out.settings[variable] = value; },
         absl::StrCat(help, " [", variable, "=", value, "]"))
      ->group("Settings");
}

void AddCommonFlags(CLI::App& app, Arguments& out) {
  app.add_flag("--json", out.json, "Report in JSON, one object a line");
  AddSetting(app, out, "--server", "MODCAST_SERVER", "HOST:PORT", "The server");
  AddSetting(app, out, "--token-file", "MODCAST_TOKEN_FILE", "FILE",
             "Holds the token");
  AddSetting(app, out, "--ca-file", "MODCAST_CA_FILE", "FILE",
             "Certificates to trust");
  AddSetting(app, out, "--trust", "MODCAST_TRUST", "FILE",
             "Run only what these keys signed");
  AddSetting(app, out, "--channel", "MODCAST_CHANNEL", "REF", "Default: main");
  AddSetting(app, out, "--cache-dir", "MODCAST_CACHE_DIR", "DIR",
             "This host's cache");
  AddSetting(app, out, "--cache-size", "MODCAST_CACHE_SIZE", "SIZE",
             "Default: 10GiB");
  AddSetting(app, out, "--host", "MODCAST_HOST", "NAME", "This host's name");
  AddSetting(app, out, "--fetch", "MODCAST_FETCH", "MODE", "auto, used or all");
  AddSwitch(app, out, "--offline", "MODCAST_OFFLINE", "1",
            "Use only the cache");
}

void AddPython(CLI::App& app, Arguments& out) {
  AddSetting(app, out, "--python", "MODCAST_PYTHON", "EXE", "Default: python3");
}

void DeclareRun(CLI::App& app, Arguments& out) {
  AddPython(app, out);
  AddSwitch(app, out, "--no-inherit", "MODCAST_INHERIT", "0",
            "Each new Python asks where the channel is");
  AddSwitch(app, out, "--trace", "MODCAST_TRACE", "1",
            "Show each served import");
  static const std::map<std::string, OnUpdate> kModes = {
      {"handover", OnUpdate::kHandover},
      {"restart", OnUpdate::kRestart},
      {"swap", OnUpdate::kSwap}};
  UpdatePolicy& policy = out.update_policy;
  app.add_option_function<std::string>(
         "--on-update",
         [&policy](const std::string& mode) {
           policy.on_update = kModes.at(mode);
         },
         "When the channel moves: start the command anew beside the old one "
         "(handover) or after it (restart), or only change it in place (swap)")
      ->check(CLI::IsMember(kModes));
  AddSeconds(app, "--ready-timeout", policy.ready_timeout,
             "How long a new process may take to be ready");
  AddSeconds(app, "--stop-timeout", policy.stop_timeout,
             "How long an old one has from SIGTERM to SIGKILL");
  AddGlobs(app, out, "--patch", "MODCAST_PATCH",
           "Modules that may get new function bodies in place");
  AddGlobs(app, out, "--reload", "MODCAST_RELOAD",
           "Modules that may also run again in place");
  app.prefix_command();
  app.final_callback([&app, &out] {
    const std::vector<std::string> before_dashes = app.remaining();
    if (!before_dashes.empty() && before_dashes[0].starts_with('-')) {
      throw CLI::ExtrasError({before_dashes[0]});
    }
    if (!before_dashes.empty() && !out.inputs.empty()) {
      out.inputs.insert(out.inputs.begin(), "--");
    }
    out.inputs.insert(out.inputs.begin(), before_dashes.begin(),
                      before_dashes.end());
    if (app.count("--ready-timeout") > 0 &&
        (!IsSupervised(out.update_policy.on_update) ||
         out.update_policy.ready_timeout == absl::ZeroDuration())) {
      throw CLI::ValidationError(
          "--ready-timeout",
          "it must be above 0, with --on-update handover or restart");
    }
    if (out.inputs.empty()) throw CLI::RequiredError("A command after --");
  });
}

void ParseWords(CLI::App& app, std::vector<std::string> words, Arguments& out) {
  // CLI11 would read a word such as "[1,2]" as a list, so the command to run is
  // set aside before it sees it.
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end() &&
      std::find(words.begin(), dashes, "run") != dashes) {
    out.inputs.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  std::ranges::reverse(words);  // As CLI11 takes them.
  app.parse(words);
}

CLI::Option* AddWord(CLI::App& app, const std::string& name, std::string& out,
                     const std::string& help) {
  return app.add_option(name, out, help)
      ->type_name("")
      ->check([](const std::string& text) {
        if (Trim(text).empty()) return "it is empty";
        return IsUtf8(text) ? "" : "it is not UTF-8";
      });
}

CLI::Option* AddRef(CLI::App& app, Arguments& out) {
  return AddWord(app, "REF", out.ref,
                 "A channel, CHANNEL@N, or a release's id");
}

void AddLimit(CLI::App& app, Arguments& out) {
  app.add_option("-n,--limit", out.limit, "Show only this many")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
}

}  // namespace modcast
