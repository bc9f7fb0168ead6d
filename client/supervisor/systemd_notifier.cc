#include "client/supervisor/systemd_notifier.h"

#include "absl/time/clock.h"
#include "client/supervisor/packets.h"

namespace modcast {

void SystemdNotifier::Step(Instance* serving) {
  if (serving == nullptr) {
    // No process is there to feed the watchdog.
    if (absl::Now() - last_fed_ > absl::Milliseconds(500)) {
      last_fed_ = absl::Now();
      SendDatagram(address_, "WATCHDOG=1");
    }
    return;
  }
  for (const std::string& line : serving->TakeNotices()) {
    // These are about one process, or come with descriptors.
    if (line.starts_with("MAINPID=") || line.starts_with("FD") ||
        line.starts_with("BARRIER=")) {
      continue;
    }
    has_told_ready_ |= line == "READY=1";
    SendDatagram(address_, line);
  }
  if (serving->is_ready() && !std::exchange(has_told_ready_, true)) {
    SendDatagram(address_, "READY=1");
  }
}

}  // namespace modcast
