#include "client/cli/audit_output.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/times.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/audit_conversions.h"
#include "proto/conversions.h"
#include "reports/audit_row.h"
#include "reports/fleet_summary.h"

namespace modcast {
namespace {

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

}  // namespace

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

}  // namespace modcast
