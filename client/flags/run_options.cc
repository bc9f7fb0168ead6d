#include "client/flags/run_options.h"

#include "absl/strings/numbers.h"
#include "base/times.h"

namespace modcast {
namespace {

// Seconds, or a length of time with its unit.
absl::StatusOr<absl::Duration> ParseSeconds(absl::string_view text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds)) return ParseLengthOfTime(text);
  if (seconds >= 0) return absl::Seconds(seconds);
  return Invalid("'", text, "' is not a number of seconds");
}

void AddSeconds(Flags& flags, const std::string& flag, absl::Duration& out,
                const std::string& help) {
  const auto take = [&out](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(out, ParseSeconds(text));
    return absl::OkStatus();
  };
  flags.Parsed(
      flag + " SECONDS", take,
      absl::StrCat(help, " (default: ", absl::ToInt64Seconds(out), ")"));
}

absl::Status ParseOnUpdate(OnUpdate& out, const std::string& mode) {
  out = mode == "handover"  ? OnUpdate::kHandover
        : mode == "restart" ? OnUpdate::kRestart
                            : OnUpdate::kSwap;
  if (IsSupervised(out) || mode == "swap") return absl::OkStatus();
  return Invalid("'", mode, "' is not one of handover, restart and swap");
}

}  // namespace

void RunOptions::Declare(Flags& flags) {
  flags.Python();
  flags.SettingSwitch("--no-inherit", "MODCAST_INHERIT=0",
                      "Each new Python asks where the channel is");
  flags.SettingSwitch("--trace", "MODCAST_TRACE=1", "Show each served import");
  flags.Parsed("--on-update handover|restart|swap",
               std::bind_front(ParseOnUpdate, std::ref(policy.on_update)),
               "When the channel moves: start the command anew beside\n"
               "the old one, or after it, or only change it in place");
  AddSeconds(flags, "--ready-timeout", policy.ready_timeout,
             "How long a new process may take to be ready");
  AddSeconds(flags, "--stop-timeout", policy.stop_timeout,
             "How long an old one has from SIGTERM to SIGKILL");
  flags
      .Setting("--patch GLOB", "MODCAST_PATCH",
               "Modules that may get new function bodies in place")
      ->take_all();
  flags
      .Setting("--reload GLOB", "MODCAST_RELOAD",
               "Modules that may also run again in place")
      ->take_all();
  CLI::App& app = *flags.app().prefix_command();
  app.final_callback([this, &app, &rest = flags.common().after_dashes] {
    command = app.remaining();
    if (!command.empty() && command[0].starts_with('-')) {
      throw CLI::ExtrasError({command[0]});
    }
    if (!command.empty() && !rest.empty()) command.push_back("--");
    command.insert(command.end(), rest.begin(), rest.end());
    if (app.count("--ready-timeout") > 0 &&
        (!IsSupervised(policy.on_update) ||
         policy.ready_timeout == absl::ZeroDuration())) {
      throw CLI::ValidationError(
          "--ready-timeout",
          "it must be above 0, with --on-update handover or restart");
    }
    if (command.empty()) throw CLI::RequiredError("A command after --");
  });
}

}  // namespace modcast
