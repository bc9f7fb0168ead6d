#include "server/health/health.h"

#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "server/log/log.h"

namespace modcast {
namespace {

constexpr absl::Duration kProbeInterval = absl::Milliseconds(500);
constexpr absl::Duration kProbeTimeout = absl::Seconds(3);

}  // namespace

Health::Health(Store& store)
    : store_(store), thread_([this] {
        while (!done_.WaitForNotificationWithTimeout(kProbeInterval)) Probe();
      }) {}

Health::~Health() { done_.Notify(); }

absl::Status Health::Check() const {
  if (stopping_) return Unavailable("the server is stopping");
  const absl::MutexLock lock(&mu_);
  if (failed_ || absl::Now() > overdue_) {
    return Unavailable("the database does not answer");
  }
  return absl::OkStatus();
}

void Health::Probe() {
  {
    const absl::MutexLock lock(&mu_);
    overdue_ = absl::Now() + kProbeTimeout;
  }
  const absl::Status status = store_.audit_log().Extent().status();
  const absl::MutexLock lock(&mu_);
  overdue_ = absl::InfiniteFuture();
  if (std::exchange(failed_, !status.ok()) == !status.ok()) return;
  if (failed_) {
    LogError("the database does not answer",
             {{"reason", std::string(status.message())}});
  } else {
    LogInfo("the database answers again");
  }
}

}  // namespace modcast
