#include "reports/audit.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/times.h"
#include "client/cli/command.h"
#include "proto/conversions.h"
#include "reports/fleet_summary.h"

namespace modcast {
namespace {

struct AuditOptions {
  void Declare(Flags& flags) {
    for (const AuditFilter& filter : kAuditFilters) {
      flags.Word(filter.flag, query[filter.name], filter.help);
    }
    flags.RefuseHostAndChannel();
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

enum class RecordFormat { kText, kJson, kCsv };

// The first line of kCsv.
inline constexpr char kCsvHeading[] =
    "sequence,time,kind,source,identity,peer,host,user,pid,program,state,ref,"
    "release,modules,detail\r\n";

report::Record ReportRecord(const v1::SearchResponse::Entry& entry,
                            const ModuleSet* set) {
  const v1::Record& record = entry.record();
  report::Record out;
  out.set_sequence(static_cast<double>(record.sequence()));
  out.set_time(FormatUtc(FromProto(record.time()), /*precise=*/true));
  out.set_received(FormatUtc(FromProto(record.received()), /*precise=*/true));
  out.set_kind(record.kind());
  out.set_source(std::string(SourceOf(record.kind(), record.identity())));
  out.set_identity(record.identity());
  out.set_peer(record.peer());
  out.set_host(record.host());
  out.set_ref(record.ref());
  out.set_release(record.release());
  out.set_detail(record.detail());
  out.set_user(record.user());
  out.set_program(record.program());
  if (!record.process().empty()) {
    out.set_pid(record.pid());
    out.set_process(absl::BytesToHexString(record.process()));
    out.set_state(StateName(entry.state()));
  }
  if (set != nullptr)
    out.mutable_modules()->Add(set->names().begin(), set->names().end());
  return out;
}

// A spreadsheet would run a cell that starts like a formula.
std::string Cell(const std::string& text) {
  const bool is_formula = Trim(text).find_first_of("=+-@") == 0;
  return CsvField((is_formula ? "'" : "") + Printable(text));
}

std::string CsvRow(const report::Record& record) {
  const std::vector<std::string> cells = {
      absl::StrFormat("%.0f", record.sequence()),
      record.time(),
      record.kind(),
      record.source(),
      record.identity(),
      record.peer(),
      record.host(),
      record.user(),
      record.has_pid() ? absl::StrCat(record.pid()) : "",
      record.program(),
      record.state(),
      record.ref(),
      record.release(),
      absl::StrJoin(record.modules(), " "),
      record.detail()};
  return absl::StrJoin(cells, ",",
                       [](std::string* out, const std::string& text) {
                         out->append(Cell(text));
                       }) +
         "\r\n";
}

std::string TextRow(const v1::SearchResponse::Entry& entry,
                    const AuditRow& row) {
  const v1::Record& record = entry.record();
  const bool of_process = row.source == "host" && !record.process().empty();
  const bool has_ended = entry.state() == v1::ENDED;
  std::vector<std::string> what = {
      of_process ? absl::StrCat(record.program(), "[", record.pid(), "]") : "",
      row.modules, row.detail,
      of_process && !has_ended ? "(" + StateName(entry.state()) + ")" : ""};
  std::erase(what, "");
  const auto or_dash = [](const std::string& text) {
    return text.empty() ? "-" : text;
  };
  const std::string who = absl::StrCat(
      record.user(), record.user().empty() ? "" : "/", record.identity());
  return Printable(absl::StrFormat(
             "%s  %-8s  %-6s  %-12s  %-12s  %-12s  %s",
             FormatUtc(FromProto(record.time())), record.kind(), row.source,
             or_dash(row.host), or_dash(who),
             or_dash(ShortId(record.release())), absl::StrJoin(what, " "))) +
         "\n";
}

// A line for each record. Text shows the modules that match `module_glob`.
absl::StatusOr<std::string> FormatRecords(const v1::SearchResponse& page,
                                          RecordFormat format,
                                          const std::string& module_glob) {
  std::string text;
  absl::flat_hash_map<std::string, ModuleSet> sets;
  for (const v1::ModuleSet& message : page.sets()) {
    ASSIGN_OR_RETURN(ModuleSet set, FromProto(message));
    sets.emplace(message.digest(), std::move(set));
  }
  for (const v1::SearchResponse::Entry& entry : page.entries()) {
    const auto found = sets.find(entry.record().modules());
    const ModuleSet* set = found == sets.end() ? nullptr : &found->second;
    if (format == RecordFormat::kJson) {
      text += JsonLine(ReportRecord(entry, set));
    } else if (format == RecordFormat::kCsv) {
      text += CsvRow(ReportRecord(entry, set));
    } else {
      text += TextRow(entry, AuditRow(entry.record(), set, module_glob));
    }
  }
  return text;
}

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

const Command kAudit(
    "audit", Task::kAudit, "Show who fetched, imported or changed what",
    "modcast audit --module mylib.tax --release prod@41 --since 2d",
    AuditCommand);

}  // namespace
}  // namespace modcast
