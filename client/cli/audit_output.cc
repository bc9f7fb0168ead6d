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

namespace modcast {
namespace {

report::Record Report(const v1::SearchResponse::Entry& entry,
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

constexpr absl::string_view kCsvHeading =
    "sequence,time,kind,source,identity,peer,host,user,pid,program,state,ref,"
    "release,"
    "modules,detail\r\n";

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

std::string TextRow(const report::Record& record, const ModuleSet* set,
                    const std::string& glob) {
  std::vector<std::string> what;
  if (record.source() == "server") {
    what = {record.ref(), record.detail()};
  } else {
    if (record.has_pid())
      what.push_back(absl::StrCat(record.program(), "[", record.pid(), "]"));
    if (set != nullptr)
      what.push_back(
          Abridge(glob.empty() ? set->TopLevel() : set->Matching(glob)));
    what.push_back(record.detail());
    if (record.has_state() && record.state() != "ended")
      what.push_back("(" + record.state() + ")");
  }
  std::erase(what, "");
  const auto or_dash = [](const std::string& text) {
    return text.empty() ? "-" : text;
  };
  const std::string who =
      record.user().empty()
          ? record.identity()
          : absl::StrCat(record.user(), "/", record.identity());
  return Printable(absl::StrFormat(
             "%sZ  %-8s  %-6s  %-12s  %-12s  %-12s  %s",
             record.time().substr(0, record.time().find('.')), record.kind(),
             record.source(),
             or_dash(record.host().empty() ? record.peer() : record.host()),
             or_dash(who),
             or_dash(record.release().substr(0, Digest::kShortHexSize)),
             absl::StrJoin(what, " "))) +
         "\n";
}

}  // namespace

absl::Status RecordPrinter::Print(const v1::SearchResponse& page) {
  std::string text;
  if (!std::exchange(started_, true) && arguments_.csv)
    text = std::string(kCsvHeading);
  absl::flat_hash_map<std::string, ModuleSet> sets;
  for (const v1::ModuleSet& message : page.sets()) {
    ASSIGN_OR_RETURN(ModuleSet set, FromProto(message));
    sets.emplace(message.digest(), std::move(set));
  }
  const std::string glob(Trim(arguments_.filter.module));
  for (const v1::SearchResponse::Entry& entry : page.entries()) {
    const auto found = sets.find(entry.record().modules());
    const ModuleSet* set = found == sets.end() ? nullptr : &found->second;
    if (arguments_.json) {
      text += JsonLine(Report(entry, set));
    } else if (arguments_.csv) {
      text += CsvRow(Report(entry, set));
    } else {
      text += TextRow(Report(entry, nullptr), set, glob);
    }
  }
  PrintBytes(text);
  return absl::OkStatus();
}

}  // namespace modcast
