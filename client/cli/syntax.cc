#include "client/cli/syntax.h"

#include "base/text.h"

namespace modcast {
namespace {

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
      // An empty value, from an unset shell variable, must not mean the
      // default.
      ->check([](const std::string& text) {
        return Trim(text).empty() ? "it is empty" : "";
      })
      ->group("Settings");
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
