#include "server/lifetime.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/time/clock.h"
#include "server/log/log.h"

namespace modcast {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(100);
constexpr absl::Duration kLeastTimeForCalls = absl::Seconds(2);
constexpr absl::Duration kExitTimeout = absl::Seconds(10);

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

// A thread that waits for a database that hangs cannot be joined. Leaving it is
// as safe as a crash.
void ExitSoon() {
  std::thread([] {
    absl::SleepFor(kExitTimeout);
    LogError("some work did not end in time; exiting without it");
    std::_Exit(1);
  }).detach();
}

}  // namespace

void PrepareSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void RunUntilStopped(RpcServer& server, Health& health,
                     absl::Duration drain_time,
                     absl::FunctionRef<void()> tend) {
  // Returns the signal that cut it short, or 0.
  const auto run = [&](absl::Duration time, bool until_idle = false) {
    const sigset_t signals = StopSignals();
    const timespec tick = absl::ToTimespec(kTick);
    const absl::Time end = absl::Now() + time;
    while (absl::Now() < end && !(until_idle && server.idle())) {
      server.SetServing(health.Check().ok());
      server.Tend();
      tend();
      const int signal = sigtimedwait(&signals, nullptr, &tick);
      if (signal > 0) return signal;
    }
    return 0;
  };
  bool patient = run(absl::InfiniteDuration()) == SIGTERM;
  health.MarkStopping();
  server.SetServing(false);
  LogInfo("stopping");
  patient = patient && run(drain_time) == 0;
  server.Close();
  if (patient)
    run(std::max(drain_time, kLeastTimeForCalls), /*until_idle=*/true);
  ExitSoon();
}

}  // namespace modcast
