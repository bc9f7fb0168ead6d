#include "client/cli/move_reports.h"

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

}  // namespace modcast
