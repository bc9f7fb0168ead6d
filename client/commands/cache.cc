#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cache/eviction.h"
#include "client/cache/view_note.h"
#include "client/cli/command.h"

namespace modcast {
namespace {

absl::Status TrimCache(const Context& context, uint64_t capacity) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  // Or else what has only just been used would stay.
  if (DiskUsage(CacheLayout(agent.cache()).root()) > capacity)
    absl::SleepFor(kViewGraceTime);
  ASSIGN_OR_RETURN(const auto reply,
                   agent.Call(context.sender(), TrimRequest{capacity}));
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_size(static_cast<double>(reply.size));
  report.set_removed_views(reply.views);
  report.set_saved_files(reply.saved_files);
  for (const auto place :
       absl::StrSplit(reply.saved_in, '\n', absl::SkipEmpty())) {
    report.add_saved_in(std::string(place));
  }
  std::string message =
      absl::StrCat("Removed ", Plural(report.removed_views(), "view"),
                   "; the cache has ", FormatBytes(reply.size));
  if (reply.saved_files > 0) {
    absl::StrAppend(&message, ". Saved ", Plural(reply.saved_files, "file"),
                    " that programs wrote, in ",
                    absl::StrJoin(report.saved_in(), " and "));
  }
  return context.SayReport(report, message);
}

absl::Status CacheDirCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  report::Cache report;
  report.set_directory(agent.cache());
  return context.PrintReport(report, report.directory());
}

absl::Status CacheSizeCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const uint64_t size = DiskUsage(CacheLayout(agent.cache()).root());
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_size(static_cast<double>(size));
  return context.PrintReport(
      report, absl::StrCat(FormatBytes(size), " of ",
                           FormatBytes(context.settings.cache_size)));
}

absl::Status CachePruneCommand(const Context& context) {
  return TrimCache(context, context.settings.cache_size);
}

absl::Status CacheCleanCommand(const Context& context) {
  return TrimCache(context, 0);
}

absl::Status CacheVerifyCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const auto views = EntriesOf(CacheLayout(agent.cache()).views());
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_checked_views(0);
  report.set_repaired_views(0);
  absl::Status failure;
  ProgressBar bar;
  for (const fs::path& view : views) {
    const absl::StatusOr<ViewNote> note = ViewNote::Read(view);
    // No program is given a view that has no owner.
    if (!note.ok() || note->spec.owner.empty()) continue;
    const ViewSpec& spec = note->spec;
    bar.Update("Verifying", report.checked_views(), views.size());
    const auto reply = agent.Call(
        {.cwd = context.directory,
         .env = context.environment,
         .target = spec.target,
         .python = spec.python,
         .owner = spec.owner,
         .state = spec.state},
        RequireRequest{
            .release = note->release, .present = true, .repair = true});
    failure.Update(Annotate(
        reply.status(), "cannot repair release " + note->release.ShortHex()));
    report.set_checked_views(report.checked_views() + 1);
    report.set_repaired_views(report.repaired_views() +
                              (reply.ok() && reply->downloaded));
  }
  RETURN_IF_ERROR(failure);
  return context.SayReport(
      report, absl::StrCat("Checked ", Plural(report.checked_views(), "view"),
                           ", and repaired ", report.repaired_views()));
}

const Command kCache("cache", Task::kRun, "Look after this host's cache",
                     "modcast cache size");

const Command kCacheDir("cache dir", Task::kRun, "Print its directory",
                        "modcast cache dir", CacheDirCommand);

const Command kCacheSize("cache size", Task::kRun,
                         "Print how much disk it takes", "modcast cache size",
                         CacheSizeCommand);

const Command kCacheVerify("cache verify", Task::kRun,
                           "Check every file, and repair what is damaged",
                           "modcast cache verify", CacheVerifyCommand);

const Command kCachePrune("cache prune", Task::kRun,
                          "Bring it within its size now",
                          "modcast cache prune --cache-size 2GB",
                          CachePruneCommand);

const Command kCacheClean("cache clean", Task::kRun,
                          "Remove all that no process or link is using",
                          "modcast cache clean", CacheCleanCommand);

}  // namespace
}  // namespace modcast
