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

absl::StatusOr<OnUpdate> ParseOnUpdate(const std::string& mode) {
  if (mode == "handover") return OnUpdate::kHandover;
  if (mode == "restart") return OnUpdate::kRestart;
  if (mode == "swap") return OnUpdate::kSwap;
  return Invalid("'", mode, "' is not one of handover, restart and swap");
}

}  // namespace

void RunOptions::Declare(Flags& flags) {
  flags.Python();
  flags.SettingSwitch("--no-inherit", "MODCAST_INHERIT=0",
                      "Each new Python asks where the channel is");
  flags.SettingSwitch("--trace", "MODCAST_TRACE=1", "Show each served import");
  flags.Value("--on-update handover|restart|swap", policy.on_update,
              ParseOnUpdate,
              "When the channel moves: start the command anew beside\n"
              "the old one, or after it, or only change it in place");
  flags.Value("--ready-timeout SECONDS", policy.ready_timeout, ParseSeconds,
              "How long a new process may take to be ready (default: 90)");
  flags.Value("--stop-timeout SECONDS", policy.stop_timeout, ParseSeconds,
              "How long an old one has from SIGTERM to SIGKILL (default: 30)");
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
