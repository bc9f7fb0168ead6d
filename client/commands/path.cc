#include "client/cache/eviction.h"
#include "client/cli/command.h"
#include "client/cli/complete_view.h"

namespace modcast {
namespace {

struct PathOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref);
    flags.Word("--link PATH", link, "Point this symlink at it");
    flags.Switch("--interpreter", interpreter,
                 "Print its Python; --link then makes a virtual environment");
    flags.Python();
  }

  std::string ref;
  std::string link;
  bool interpreter = false;
};

absl::Status PathCommand(const Context& context, const PathOptions& options) {
  const fs::path link = context.directory / options.link;
  std::error_code ignored;
  if (!options.link.empty() && Exists(link) && !fs::is_symlink(link, ignored)) {
    return absl::AlreadyExistsError(
        options.link + " exists and is not a symlink; name another path");
  }
  ASSIGN_OR_RETURN(report::Directory report,
                   CompleteView(context, options.ref, /*is_for_user=*/true));
  if (options.interpreter && context.environment.contains("MODCAST_TOKEN")) {
    Say("modcast: a token is never saved, so this Python will need this "
        "environment; use MODCAST_TOKEN_FILE to do without");
  }
  if (!options.link.empty()) {
    ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
    RETURN_IF_ERROR(ReplaceSymlink(
        link, options.interpreter ? report.prefix() : report.path()));
    if (options.interpreter)
      report.set_python((link / "bin/python").lexically_normal());
    RETURN_IF_ERROR(PinThroughLink(CacheLayout(agent.cache()), link));
  }
  return context.PrintReport(
      report, options.interpreter ? report.python() : report.path());
}

const Command kPath("path", Task::kRun,
                    "Put a whole release in the cache, and print where it is",
                    "modcast path prod --interpreter --link .modcast-prod",
                    PathCommand);

}  // namespace
}  // namespace modcast
