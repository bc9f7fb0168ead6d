#include <string>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/agent/view_messages.h"
#include "client/cache/eviction.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"

namespace modcast {
namespace {

uint64_t Number(const Message& reply, absl::string_view key) {
  uint64_t value = 0;
  return absl::SimpleAtoi(reply.Get(key), &value) ? value : 0;
}

absl::Status Trim(const Context& context, uint64_t capacity) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  // Or else what has only just been used would stay.
  if (DiskUsage(CacheLayout(agent.cache()).root()) > capacity)
    absl::SleepFor(kViewGraceTime);
  ASSIGN_OR_RETURN(const Message reply,
                   agent.Call(context.AgentRequest("trim").Add(
                       "size", absl::StrCat(capacity))));
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_size(static_cast<double>(Number(reply, "size")));
  report.set_removed_views(Number(reply, "views"));
  context.arguments.json
      ? PrintJson(report)
      : Say(absl::StrCat("Removed ", Plural(report.removed_views(), "view"),
                         "; the cache has ",
                         FormatBytes(Number(reply, "size"))));
  return absl::OkStatus();
}

}  // namespace

absl::Status CacheDirCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  report::Cache report;
  report.set_directory(agent.cache());
  context.arguments.json ? PrintJson(report)
                         : PrintBytes(report.directory() + "\n");
  return absl::OkStatus();
}

absl::Status CacheSizeCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const uint64_t size = DiskUsage(CacheLayout(agent.cache()).root());
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_size(static_cast<double>(size));
  context.arguments.json
      ? PrintJson(report)
      : PrintLine(absl::StrCat(FormatBytes(size), " of ",
                               FormatBytes(context.settings.cache_size)));
  return absl::OkStatus();
}

absl::Status CachePruneCommand(const Context& context) {
  return Trim(context, context.settings.cache_size);
}

absl::Status CacheCleanCommand(const Context& context) {
  return Trim(context, 0);
}

absl::Status CacheVerifyCommand(const Context& context) {
  ASSIGN_OR_RETURN(const AgentClient agent, context.OpenAgent());
  const auto views = ListDirectory(CacheLayout(agent.cache()).views())
                         .value_or(std::vector<fs::directory_entry>());
  report::Cache report;
  report.set_directory(agent.cache());
  report.set_checked_views(0);
  report.set_repaired_views(0);
  absl::Status failure;
  ProgressBar bar;
  for (const fs::path& view : views) {
    const absl::StatusOr<ViewNote> note = ViewNote::Read(view);
    if (!note.ok()) continue;
    bar.Update("Verifying", report.checked_views(), views.size());
    Message request = context.AgentRequest("require");
    request.Add("release", note->release.Hex())
        .Add("present", "1")
        .Add("repair", "1");
    WriteTarget(note->target, request);
    const absl::StatusOr<Message> reply = agent.Call(request);
    failure.Update(Annotate(
        reply.status(), "cannot repair release " + note->release.ShortHex()));
    report.set_checked_views(report.checked_views() + 1);
    report.set_repaired_views(
        report.repaired_views() +
        (reply.ok() && !reply->Get("downloaded").empty()));
  }
  RETURN_IF_ERROR(failure);
  context.arguments.json
      ? PrintJson(report)
      : Say(absl::StrCat("Checked ", Plural(report.checked_views(), "view"),
                         ", and repaired ", report.repaired_views()));
  return absl::OkStatus();
}

}  // namespace modcast
