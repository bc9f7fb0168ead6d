#include "absl/strings/str_split.h"
#include "base/subprocess.h"
#include "client/cli/command.h"
#include "client/launch/inheritance.h"
#include "client/launch/launch.h"

namespace modcast {
namespace {

struct WhyOptions {
  void Declare(Flags& flags) {
    flags.Word("MODULE", module, "A dotted name")->required();
    flags.Python();
  }

  std::string module;
};

void PrintOrigins(const report::Why& report) {
  for (const report::Origin& origin : report.origins()) {
    PrintLine(absl::StrCat(
        origin.used() ? "used      " : "shadowed  ", origin.origin(),
        origin.served() ? " (release " + ShortId(report.release()) + ")"
                        : " (local)"));
  }
}

absl::Status WhyCommand(const Context& context, const WhyOptions& options) {
  const std::string& module = options.module;
  RETURN_IF_ERROR(SplitModuleName(module).status());
  ASSIGN_OR_RETURN(const ScopedDirectory scratch, ScopedDirectory::Create());
  const fs::path answer = scratch.path() / "answer";
  std::vector<std::string> command = {
      context.settings.python, "-c",
      "import sys, modcast._why; modcast._why.main(*sys.argv[1:])", module,
      answer};
  ASSIGN_OR_RETURN(const Launch launch,
                   PlanResolvedLaunch(context, command, /*keeps_pin=*/false));
  const Environment& environment = launch.environment;
  command[0] = launch.program;
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand(command, environment));
  if (result.exit_code != 0) return absl::UnknownError(Trim(result.output));
  ASSIGN_OR_RETURN(const std::string rows, ReadFile(answer));

  report::Why report;
  report.set_module(module);
  report.set_release(
      Lookup(environment, kReleaseVariable).substr(0, 2 * Digest::kSize));
  bool importable = false;
  for (const absl::string_view row :
       absl::StrSplit(rows, '\0', absl::SkipEmpty())) {
    report::Origin& origin = *report.add_origins();
    origin.set_used(row[0] == '1');
    origin.set_served(row[1] == '1');
    origin.set_origin(Printable(row.substr(2)));
    importable |= origin.used();
  }
  context.json ? PrintJson(report) : PrintOrigins(report);
  if (importable) return absl::OkStatus();
  return NotFound(
      context.settings.python, " would not find a module named '", module, "'",
      report.origins().empty() ? "" : ": another package hides its parent");
}

const Command kWhy("why", Task::kRun,
                   "Show where an import would come from, and what it shadows",
                   "modcast why mylib.tax --channel prod", WhyCommand);

}  // namespace
}  // namespace modcast
