#include <utility>

#include "absl/time/clock.h"
#include "client/cli/audit_output.h"
#include "client/cli/command.h"
#include "reports/audit_query.h"

namespace modcast {
namespace {

struct AuditOptions {
  void Declare(Flags& flags) {
    for (const AuditFilter& filter : kAuditFilters) {
      flags.Word(filter.flag, query[filter.name], filter.help);
    }
    flags.Switch("-r,--reverse", reverse, "Newest first");
    flags.Count("-n,--limit N", limit, "Show only this many");
    flags.Switch("-f,--follow", follow, "Go on with new records as they come")
        ->excludes("--reverse", "--limit");
    flags.Switch("--csv", csv, "Report in CSV")->excludes("--json");
  }

  AuditQuery query;
  bool reverse = false;
  int64_t limit = 0;
  bool follow = false;
  bool csv = false;
};

absl::Status AuditCommand(const Context& context, const AuditOptions& options) {
  v1::SearchRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(),
                   ParseAuditQuery(options.query, absl::LocalTimeZone()));
  request.set_newest_first(options.reverse);
  request.set_limit(options.limit);
  request.set_follow(options.follow);
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  RETURN_IF_ERROR(server->GetExtent().status());
  const RecordFormat format = context.json  ? RecordFormat::kJson
                              : options.csv ? RecordFormat::kCsv
                                            : RecordFormat::kText;
  // It waits for the first page, so that a search that fails prints nothing.
  std::string heading = format == RecordFormat::kCsv ? kCsvHeading : "";
  bool reported_outage = false;
  while (true) {
    const absl::Status status = server->Search(
        request, [&](const v1::SearchResponse& page) -> absl::Status {
          for (const auto& entry : page.entries())
            request.set_after(entry.record().sequence());
          reported_outage = false;
          ASSIGN_OR_RETURN(
              const std::string text,
              FormatRecords(page, format, request.filter().module()));
          PrintBytes(std::exchange(heading, "") + text);
          return absl::OkStatus();
        });
    if (status.ok()) break;
    if (!request.follow() || !absl::IsUnavailable(status)) {
      return request.after() > 0 ? Annotate(status, "the results are cut short")
                                 : status;
    }
    if (!std::exchange(reported_outage, true)) {
      Say(absl::StrCat("modcast: ", status.message(), "; waiting for it"));
    }
    absl::SleepFor(absl::Milliseconds(500));
  }
  PrintBytes(heading);
  if (request.after() == 0 && !context.json) Say("No record matches");
  return absl::OkStatus();
}

const Registration kAudit(
    {"audit", Task::kAudit, "Show who fetched, imported or changed what",
     "modcast audit --module mylib.tax --release prod@41 --since 2d"},
    AuditCommand);

}  // namespace
}  // namespace modcast
