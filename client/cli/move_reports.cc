#include "client/cli/move_reports.h"

#include "base/console.h"
#include "base/times.h"
#include "client/cli/output.h"
#include "proto/conversions.h"
#include "release/digest.h"

namespace modcast {
namespace {

// "1a2b3c4d5e6f", or "1a2b3c4d5e6f (release.key)" if `trust` names it.
std::string DescribeKey(const PublicKey& key, const Trust& trust) {
  if (trust.empty()) return key.ShortHex();
  const auto it = trust.find(key);
  const std::string name = it == trust.end() ? "not trusted" : it->second;
  return name.empty() ? key.ShortHex()
                      : absl::StrCat(key.ShortHex(), " (", name, ")");
}

// Checks the move's signature, and says in `report` what was found. Returns
// that in a few words, or none if it is unsigned.
std::string ReportSignature(const v1::Move& move, const Trust& trust,
                            report::Move& report) {
  if (move.signature().empty()) {
    report.set_signature("none");
    return "";
  }
  const absl::StatusOr<Move> parsed = FromProto(move);
  const std::optional<PublicKey> key = PublicKey::ClaimedBy(move.signature());
  if (!parsed.ok() || !key || !key->Signed(*parsed, move.signature())) {
    report.set_signature("invalid");
    return "INVALID";
  }
  report.set_signer(key->Hex());
  report.set_signature(trust.contains(*key) ? "trusted" : "valid");
  return DescribeKey(*key, trust);
}

}  // namespace

report::Move ReportState(const v1::Move& move) {
  report::Move report;
  report.set_channel(move.channel());
  report.set_generation(move.generation());
  report.set_release(move.release());
  if (move.canary_percent() > 0) {
    report.set_canary_release(move.canary_release());
    report.set_canary_percent(move.canary_percent());
  }
  return report;
}

std::string DescribeState(const report::Move& move) {
  std::string text = ShortId(move.release());
  if (move.has_canary_release()) {
    absl::StrAppend(&text, ", ", move.canary_percent(), "% on ",
                    ShortId(move.canary_release()));
  }
  return move.yanked() ? text + " (yanked)" : text;
}

void PrintMoves(const std::vector<v1::Move>& moves, const Trust& trust,
                bool json) {
  Rows rows = {{"REF", "RELEASE", "TIME", "ACTION", "BY", "SIGNER", "MESSAGE"}};
  bool any_signed = false;
  for (const v1::Move& move : moves) {
    report::Move report = ReportState(move);
    report.set_action(ActionName(move.action()));
    report.set_time(FormatUtc(FromProto(move.time())));
    report.set_identity(move.identity());
    report.set_message(move.message());
    report.set_yanked(move.yanked());
    const std::string signer = ReportSignature(move, trust, report);
    any_signed |= !signer.empty();
    if (json) {
      PrintJson(report);
    } else {
      rows.push_back({absl::StrCat(move.channel(), "@", move.generation()),
                      DescribeState(report), report.time(), report.action(),
                      move.identity(), signer.empty() ? "-" : signer,
                      move.message().substr(0, move.message().find('\n'))});
    }
  }
  if (json) return;
  if (!any_signed) {
    for (std::vector<std::string>& row : rows) row.erase(row.end() - 2);
  }
  if (rows.size() == 1) {
    Say("There are no channels yet; 'modcast publish' makes one");
  } else {
    PrintTable(rows);
  }
}

}  // namespace modcast
