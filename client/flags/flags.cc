#include "client/flags/flags.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/settings/settings.h"

namespace modcast {

Flags::Flags(CLI::App& app, CommonOptions& common, const std::string& heading)
    : app_(app), common_(common) {
  Switch("--json", common.json, "Report in JSON, one object a line");
  for (CLI::Option* setting :
       {Setting("--server HOST:PORT", "MODCAST_SERVER", "The server"),
        Setting("--token-file FILE", "MODCAST_TOKEN_FILE", "Holds the token"),
        Setting("--ca-file FILE", "MODCAST_CA_FILE", "Certificates to trust"),
        Setting("--trust FILE", "MODCAST_TRUST",
                "Run only what these keys signed"),
        Setting("--channel REF", "MODCAST_CHANNEL", "Default: main"),
        Setting("--cache-dir DIR", "MODCAST_CACHE_DIR", "This host's cache"),
        Setting("--cache-size SIZE", "MODCAST_CACHE_SIZE", "Default: 10GiB"),
        Setting("--host NAME", "MODCAST_HOST", "This host's name"),
        Setting("--fetch auto|used|all", "MODCAST_FETCH", "Default: auto"),
        SettingSwitch("--offline", "MODCAST_OFFLINE=1",
                      "Use only the cache")}) {
    setting->group(heading);
  }
}

std::string Flags::Name(const std::string& spec) {
  return spec.substr(0, spec.find(' '));
}

CLI::Option* Flags::Typed(const std::string& spec, CLI::Option* option) {
  return option->type_name(std::string(Trim(spec.substr(Name(spec).size()))));
}

CLI::Option* Flags::Word(const std::string& spec, std::string& out,
                         const std::string& help) {
  const auto take = [&out](const std::string& text) {
    if (Trim(out = text).empty()) return Invalid("it is empty");
    return IsUtf8(text) ? absl::OkStatus() : Invalid("it is not UTF-8");
  };
  return Parsed(spec, take, help);
}

CLI::Option* Flags::Count(const std::string& spec, int64_t& out,
                          const std::string& help, int64_t most) {
  const auto take = [&out, most](const std::string& text) {
    if (absl::SimpleAtoi(text, &out) && out >= 1 && out <= most)
      return absl::OkStatus();
    return Invalid("'", text, "' is not a number from 1 ",
                   most == INT64_MAX ? "up" : absl::StrCat("to ", most));
  };
  return Parsed(spec, take, help);
}

CLI::Option* Flags::Parsed(const std::string& spec,
                           std::function<absl::Status(const std::string&)> take,
                           const std::string& help) {
  const auto take_all = [name = Name(spec),
                         take = std::move(take)](const CLI::results_t& values) {
    for (const std::string& value : values) {
      const absl::Status status = take(value);
      if (status.ok()) continue;
      throw CLI::ValidationError(name.substr(name.find(',') + 1),
                                 std::string(status.message()));
    }
    return true;
  };
  return Typed(spec,
               app_.add_option(Name(spec), CLI::callback_t(take_all), help));
}

CLI::Option* Flags::Setting(const std::string& spec,
                            const std::string& variable,
                            const std::string& help) {
  const auto take =
      [&settings = common_.settings, variable,
       values = std::vector<std::string>()](const std::string& text) mutable {
        values.push_back(text);
        settings[variable] = absl::StrJoin(values, ",");
        return Settings::Check(variable, text);
      };
  return Parsed(spec, take, absl::StrCat(help, " [", variable, "]"));
}

CLI::Option* Flags::SettingSwitch(const std::string& spec,
                                  const std::string& assignment,
                                  const std::string& help) {
  const auto set = [&settings = common_.settings, assignment] {
    const std::pair<std::string, std::string> to =
        absl::StrSplit(assignment, '=');
    settings[to.first] = to.second;
  };
  return app_.add_flag_callback(spec, set,
                                absl::StrCat(help, " [", assignment, "]"));
}

void Flags::RefuseHostAndChannel() {
  for (const char* flag : {"--host", "--channel"}) {
    app_.get_option(flag)->check([](const std::string&) {
      return "it is no filter; use --on HOST or --release REF";
    });
  }
}

void ParseWords(CLI::App& app, std::vector<std::string> words,
                CommonOptions& common) {
  // CLI11 would read a word such as "[1,2]" as a list, so the command to run is
  // set aside before it sees it.
  const auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end() &&
      std::find(words.begin(), dashes, "run") != dashes) {
    common.after_dashes.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  std::ranges::reverse(words);  // As CLI11 takes them.
  app.parse(words);
}

}  // namespace modcast
