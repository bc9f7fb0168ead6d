#include "absl/time/clock.h"
#include "base/times.h"
#include "client/cli/command.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

struct GcOptions {
  void Declare(Flags& flags) {
    flags.Count("--keep-moves N", keep_moves,
                "Keep only each channel's last N releases");
    flags.Word("--keep-since TIME", keep_since,
               "Keep only the releases in use since then, such as 90d");
    flags.Switch("--dry-run", dry_run, "List the releases that would go");
  }

  int64_t keep_moves = 0;
  std::string keep_since;
  bool dry_run = false;
};

absl::Status GcCommand(const Context& context, const GcOptions& options) {
  v1::CollectRequest request;
  request.set_keep_moves(options.keep_moves);
  request.set_dry_run(options.dry_run);
  if (!options.keep_since.empty()) {
    ASSIGN_OR_RETURN(
        const TimeSpan span,
        ParseTimeSpan(options.keep_since, absl::Now(), absl::LocalTimeZone()));
    *request.mutable_keep_since() = ToProto(span.begin);
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::CollectResponse response,
                   server->Collect(request));
  report::Collection report;
  *report.mutable_releases() = response.releases();
  report.set_freed_bytes(static_cast<double>(response.freed_bytes()));
  if (context.json) {
    PrintJson(report);
    return absl::OkStatus();
  }
  for (const std::string& id : response.releases()) PrintLine(id);
  const std::string releases = Plural(response.releases_size(), "release");
  Say(options.dry_run ? "Dry run: would drop " + releases
                      : absl::StrCat("Dropped ", releases, ", and freed ",
                                     FormatBytes(response.freed_bytes())));
  return absl::OkStatus();
}

const Command kGc("gc", Task::kAdminister,
                  "Drop what the server need not keep; by default, no release",
                  "modcast gc --keep-moves 50 --keep-since 90d", GcCommand);

}  // namespace
}  // namespace modcast
