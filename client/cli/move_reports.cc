#include "client/cli/move_reports.h"

#include "proto/conversions.h"
#include "release/digest.h"

namespace modcast {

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
  std::string text = move.release().substr(0, Digest::kShortHexSize);
  if (move.has_canary_release()) {
    absl::StrAppend(&text, ", ", move.canary_percent(), "% on ",
                    move.canary_release().substr(0, Digest::kShortHexSize));
  }
  return move.yanked() ? text + " (yanked)" : text;
}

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

std::string DescribeKey(const PublicKey& key, const Trust& trust) {
  if (trust.empty()) return key.ShortHex();
  const auto it = trust.find(key);
  const std::string name = it == trust.end() ? "not trusted" : it->second;
  return name.empty() ? key.ShortHex()
                      : absl::StrCat(key.ShortHex(), " (", name, ")");
}

}  // namespace modcast
