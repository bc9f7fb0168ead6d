#include "client/supervisor/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/console.h"
#include "client/supervisor/channel_follower.h"
#include "client/supervisor/failure_log.h"
#include "client/supervisor/instance.h"
#include "client/supervisor/signal_queue.h"

namespace modcast {
namespace {

using SwapState = Interpreters::SwapState;

// An instance that never came up may be deaf to SIGTERM, while connections
// wait.
constexpr absl::Duration kLongestStopOfFailure = absl::Seconds(5);

// Converges, step by step, on one ready instance of the wanted release. No
// error ends it once the command has started: only the command's own end does.
class Supervisor {
 public:
  Supervisor(const LocalContext& context, LaunchPlanner plan, Launch first,
             const UpdatePolicy& policy, SignalQueue signals)
      : policy_(policy),
        systemd_(Lookup(context.environment, "NOTIFY_SOCKET")),
        signals_(std::move(signals)),
        follower_(context, std::move(plan), first),
        commons_{.children = Children(signals_.original_mask()),
                 .on_join =
                     std::bind_front(&ChannelFollower::NotePython, &follower_)},
        good_(std::move(first)) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(current_, Instance::Start(good_, std::nullopt, commons_));
    std::thread([this] {
      follower_.Follow([] { kill(getpid(), SIGCHLD); });  // It only wakes.
    }).detach();
    while (true) {
      Wait();
      Step();
    }
  }

 private:
  std::vector<Instance*> Instances() const {
    std::vector<Instance*> all = {current_.get(), candidate_.get()};
    std::erase(all, nullptr);
    for (const auto& instance : stopping_) all.push_back(instance.get());
    return all;
  }

  bool IsReplacing() const {
    return !current_ || candidate_ || !stopping_.empty();
  }

  void Wait() const {
    std::vector<int> descriptors = {signals_.fd()};
    for (const Instance* each : Instances()) each->AddDescriptors(descriptors);
    std::vector<pollfd> events;
    for (const int fd : descriptors) events.push_back({fd, POLLIN});
    const bool is_steady = !IsReplacing() && !wanted_ && current_->is_ready();
    poll(events.data(), events.size(), is_steady ? 1000 : 50);
  }

  void Step() {
    while (const std::optional<Signal> signal = signals_.Take())
      PassOn(*signal);
    commons_.children.Reap();
    for (Instance* instance : Instances()) instance->Step();
    stopping_.remove_if([this](const auto& each) {
      if (!each->has_ended()) return false;
      if (is_ending_ && !current_ && !status_) status_ = each->status();
      return true;
    });
    TellSystemd();
    if (current_ && current_->status()) {
      status_ = current_->status();
      current_.reset();
      BeginToEnd();
    }
    if (is_ending_) {
      if (Instances().empty()) EndLike(status_.value_or(0));
      return;
    }
    if (std::optional<Update> update = follower_.Take()) {
      Want(*std::move(update));
    }
    if (current_) JudgeSwap();
    if (candidate_) JudgeCandidate();
    if (!candidate_ && !swap_deadline_ && !is_ending_) StartWhatIsDue();
    commons_.sockets.set_guards_paths(IsReplacing() && !is_ending_);
    if (!IsReplacing() && current_->is_ready()) current_->CloseUnusedSockets();
  }

  void PassOn(const Signal& signal) {
    const int number = signal.number;
    // On a terminal, a command that is up often outlives a Ctrl-C.
    const bool ends =
        number == SIGTERM || ((number == SIGINT || number == SIGQUIT) &&
                              (!IsOnTerminal() || !current_));
    // In a restart, the command is the instance that is starting, if any.
    if (!current_ && ends) current_ = std::move(candidate_);
    const Instance* command = current_ ? current_.get() : candidate_.get();
    if (command && !signal.is_from_terminal) command->Signal(number);
    if (ends) BeginToEnd();
  }

  // From here on nothing starts, and clients are refused once nothing listens.
  void BeginToEnd() {
    is_ending_ = true;
    if (candidate_) Retire(std::move(candidate_));
    commons_.sockets.set_guards_paths(false);
    commons_.sockets.CloseUnless([](const std::string&) { return false; });
  }

  // One instance's coming and going is not the service's.
  void TellSystemd() {
    if (!current_) {
      // In a restart no process is there to feed its watchdog.
      if (absl::Now() - last_fed_ > absl::Milliseconds(500)) {
        last_fed_ = absl::Now();
        SendDatagram(systemd_, "WATCHDOG=1");
      }
      return;
    }
    for (const std::string& line : current_->TakeNotices()) {
      if (!line.starts_with("MAINPID=") && !line.starts_with("FD") &&
          !line.starts_with("BARRIER=")) {
        has_told_ready_ |= line == "READY=1";
        SendDatagram(systemd_, line);
      }
    }
    if (current_->is_ready() && !std::exchange(has_told_ready_, true)) {
      SendDatagram(systemd_, "READY=1");
    }
  }

  void Want(Update update) {
    if (!update.launch.ok()) {
      return Report(update.release, update.launch.status().message());
    }
    if (wanted_ && ReleaseOf(*wanted_) == update.release) return;
    if (candidate_) Retire(std::move(candidate_));
    const bool was_swapping = swap_deadline_.has_value();
    swap_deadline_.reset();
    wanted_.reset();
    if (update.release == ReleaseOf(good_)) {
      if (was_swapping) current_->SwapTo(good_);
      return failures_.Clear();
    }
    wanted_ = *std::move(update.launch);
    if (current_ && current_->interpreters().has_declared()) {
      current_->SwapTo(*wanted_);
      swap_deadline_ = absl::Now() + policy_.ready_timeout;
    }
  }

  void JudgeSwap() {
    const Interpreters& interpreters = current_->interpreters();
    const SwapState state = interpreters.swap_state();
    if (!swap_deadline_) {
      // A process that cannot go back, or came late, is on another release.
      if (state == SwapState::kRefused && !wanted_ &&
          !std::exchange(has_tried_to_mend_, true)) {
        wanted_ = good_;
      }
    } else if (state == SwapState::kDone) {
      swap_deadline_.reset();
      Arrive("swapped to ");
    } else if (state == SwapState::kRefused || absl::Now() > *swap_deadline_) {
      Say("modcast: " + (state == SwapState::kRefused
                             ? interpreters.refusal()
                             : "a process did not swap in time"));
      swap_deadline_.reset();
      // A server that has swapped would fork its next worker on that release.
      current_->SwapTo(good_);
    }
  }

  void JudgeCandidate() {
    std::optional<std::string> failure = candidate_->Failure();
    const bool serves = before_ && !before_->listening.empty();
    const bool has_finished = !current_ && !serves && candidate_->status() == 0;
    if (candidate_->is_ready() || has_finished) {
      if (current_) Retire(std::move(current_));
      current_ = std::move(candidate_);
      return Arrive(Is(OnUpdate::kRestart) ? "restarted on "
                                           : "handed over to ");
    }
    if (!failure && candidate_->age() > policy_.ready_timeout) {
      failure = absl::StrCat("it was not ready within ",
                             absl::FormatDuration(policy_.ready_timeout), ": ",
                             candidate_->Lack());
    }
    if (!failure) return;
    Retire(std::move(candidate_),
           serves ? kLongestStopOfFailure : absl::InfiniteDuration());
    Report(ReleaseOf(*std::exchange(wanted_, std::nullopt)), *failure);
  }

  void StartWhatIsDue() {
    if (current_) {
      if (!wanted_) return;
      const bool is_up =
          current_->is_ready() || current_->age() > policy_.ready_timeout;
      if (is_up) before_ = current_->signs();
      // One that is still starting has nothing to hand over.
      if (Is(OnUpdate::kRestart) || !is_up) {
        Retire(std::move(current_));
      }
    }
    if (!current_ && !stopping_.empty()) return;
    // The last good release is put to no test: there is nothing else to run.
    absl::StatusOr<std::unique_ptr<Instance>> started =
        wanted_ ? Instance::Start(*wanted_, before_, commons_)
                : Instance::Start(good_, std::nullopt, commons_);
    if (started.ok()) {
      (wanted_ ? candidate_ : current_) = *std::move(started);
    } else if (wanted_) {
      Report(ReleaseOf(*std::exchange(wanted_, std::nullopt)),
             started.status().message());
    }
  }

  void Retire(std::unique_ptr<Instance> instance,
              absl::Duration at_most = absl::InfiniteDuration()) {
    instance->Stop({.timeout = std::min(policy_.stop_timeout, at_most),
                    .is_awaited = !current_ && !candidate_});
    stopping_.push_back(std::move(instance));
  }

  void Arrive(absl::string_view how) {
    if (ReleaseOf(*wanted_) != ReleaseOf(good_)) {
      failures_.Clear();
      has_tried_to_mend_ = false;
    }
    good_ = *std::exchange(wanted_, std::nullopt);
    Say(absl::StrCat("modcast: ", how, ShortReleaseOf(good_)));
  }

  void Report(const std::string& release, absl::string_view cause) {
    const std::string detail =
        absl::StrCat("release ", release.substr(0, Digest::kShortHexSize),
                     " did not come up: ", cause);
    Say(absl::StrCat("modcast: ", detail, "; staying on ",
                     ShortReleaseOf(good_)));
    if (const absl::Status status = failures_.Add(good_, detail);
        !status.ok()) {
      Say(absl::StrCat("modcast: ", status.message()));
    }
  }

  bool Is(OnUpdate mode) const { return policy_.on_update == mode; }

  const UpdatePolicy policy_;
  const std::string systemd_;  // The address of its socket for sd_notify.
  const SignalQueue signals_;
  ChannelFollower follower_;
  Commons commons_;
  FailureLog failures_;

  Launch good_;                   // The last that came up, or the first.
  std::optional<Launch> wanted_;  // Set while an update is under way.
  std::optional<Signs> before_;   // Of the last instance that was up.
  std::optional<absl::Time>
      swap_deadline_;  // Set while that is tried in place.
  bool has_tried_to_mend_ = false;

  std::unique_ptr<Instance> current_;    // On `good_`. None during a restart.
  std::unique_ptr<Instance> candidate_;  // On `wanted_`, and not yet ready.
  std::list<std::unique_ptr<Instance>> stopping_;

  bool has_told_ready_ = false;
  absl::Time last_fed_ = absl::InfinitePast();
  bool is_ending_ = false;
  std::optional<int> status_;  // The wait status to end with.
};

}  // namespace

absl::Status RunProgram(const LocalContext& context,
                        const std::vector<std::string>& command,
                        const UpdatePolicy& policy) {
  const auto plan = [command, policy](const LocalContext& now) {
    return PlanLaunch(now, command, policy.on_update);
  };
  ASSIGN_OR_RETURN(Launch launch, plan(context));
  if (!IsSupervised(policy.on_update)) return launch.Exec();
  ASSIGN_OR_RETURN(SignalQueue signals, SignalQueue::Open());
  return Supervisor(context, plan, std::move(launch), policy,
                    std::move(signals))
      .Run();
}

}  // namespace modcast
