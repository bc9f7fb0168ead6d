#ifndef MODCAST_CLIENT_SUPERVISOR_SYSTEMD_NOTIFIER_H_
#define MODCAST_CLIENT_SUPERVISOR_SYSTEMD_NOTIFIER_H_

#include <string>
#include <utility>

#include "absl/time/time.h"
#include "client/supervisor/instance.h"

namespace modcast {

// Speaks to systemd for the service, whose instances come and go.
class SystemdNotifier {
 public:
  // `address` is $NOTIFY_SOCKET. If that is empty, nothing is sent.
  explicit SystemdNotifier(std::string address)
      : address_(std::move(address)) {}

  // Passes on what the serving instance says. It is null during a restart.
  void Step(Instance* serving);

 private:
  const std::string address_;
  bool has_told_ready_ = false;
  absl::Time last_fed_ = absl::InfinitePast();
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_SYSTEMD_NOTIFIER_H_
