#include "client/supervisor/readiness.h"

#include "absl/strings/str_cat.h"

namespace modcast {

std::optional<std::string> Signs::Lack(const Signs* before,
                                       absl::Time now) const {
  const bool needs_main_sockets = before && !before->served.empty();
  if (!before && !served.empty()) return std::nullopt;
  for (const std::string& address : needs_main_sockets ? before->served
                                    : before           ? before->served_aside
                                                       : listening) {
    if (!served.contains(address) && !served_aside.contains(address)) {
      return absl::StrCat("it did not serve on ", address);
    }
  }
  if (needs_main_sockets || has_notified) return std::nullopt;
  if (before && before->has_notified) return "it did not send READY=1";
  if (!resting_in) return "it was still importing";
  if (!resting_in->empty() && !(before && before->resting_in == resting_in)) {
    return absl::StrCat("it was still importing ", *resting_in);
  }
  if (now - resting_since < kStayUpTime) return "it had only just settled";
  return std::nullopt;
}

void Signs::Forget(const std::string& address) {
  listening.erase(address);
  served.erase(address);
  served_aside.erase(address);
  late_imports.erase(address);
}

}  // namespace modcast
