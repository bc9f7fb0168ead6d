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
#include "client/supervisor/systemd_notifier.h"

namespace modcast {
namespace {

using SwapState = Interpreters::SwapState;

// An instance that never came up may be deaf to SIGTERM, while connections
// wait.
constexpr absl::Duration kLongestStopOfFailure = absl::Seconds(5);
// An instance that fails this soon after it was ready has not come up either.
constexpr absl::Duration kProbation = absl::Seconds(10);
// How long a move waits for the command to finish starting.
constexpr absl::Duration kLongestWaitForStart = absl::Seconds(10);

// Converges, step by step, on one ready instance of the wanted release. No
// error ends it once the command has started: only the command's own end does.
class Supervisor {
 public:
  Supervisor(const LocalContext& context, Launch first,
             const UpdatePolicy& policy, SignalQueue signals)
      : policy_(policy),
        systemd_(Lookup(context.environment, "NOTIFY_SOCKET")),
        signals_(std::move(signals)),
        follower_(context, first, policy.on_update),
        commons_{.follower = follower_,
                 .children = Children(signals_.original_mask())},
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
    systemd_.Step(current_.get());
    if (current_ && current_->status()) OnCommandEnded();
    if (is_ending_) {
      if (Instances().empty()) EndLike(status_.value_or(0));
      return;
    }
    if (std::optional<Update> update = follower_.Take()) {
      Want(*std::move(update));
    }
    if (current_) JudgeSwap();
    if (candidate_) JudgeCandidate();
    if (!candidate_ && !swap_deadline_) StartWhatIsDue();
    commons_.guards_paths = IsReplacing();
    if (!IsReplacing() && current_->is_ready()) current_->CloseUnusedSockets();
  }

  void PassOn(const Signal& signal) {
    const int number = signal.number;
    const bool may_end = number == SIGINT || number == SIGQUIT;
    const bool ends = number == SIGTERM || (may_end && !current_);
    // In a restart, the command is the instance that is starting, if any.
    if (!current_ && ends) current_ = std::move(candidate_);
    const Instance* command = current_ ? current_.get() : candidate_.get();
    if (command && !signal.is_from_terminal) command->Signal(number);
    if (number != SIGWINCH) fallback_.reset();  // It may end for that.
    if (ends || may_end) {
      // No other instance may take the place of one that was told to end.
      if (candidate_) Retire(std::move(candidate_));
      paused_until_ = absl::Now() + policy_.stop_timeout;
    }
    if (ends) BeginToEnd();
  }

  void OnCommandEnded() {
    const bool has_failed = current_->status() != 0;
    if (has_failed && fallback_ && absl::Now() < probation_end_) {
      const std::string failure = *current_->Failure();
      Retire(std::move(current_), kLongestStopOfFailure);
      swap_deadline_.reset();
      const Launch failed = std::exchange(good_, *std::move(fallback_));
      fallback_.reset();
      if (ReleaseOf(failed) != ReleaseOf(good_)) {
        return Report(ReleaseOf(failed), failure);
      }
      // It ran before, so the kept sockets may be what is in its way.
      return commons_.sockets.CloseAll();
    }
    status_ = current_->status();
    // A shell that is told to end leaves its children behind.
    const bool was_told = is_ending_ || absl::Now() < paused_until_;
    was_told ? Retire(std::move(current_)) : current_.reset();
    BeginToEnd();
  }

  // From here on nothing starts, and clients are refused once nothing listens.
  void BeginToEnd() {
    is_ending_ = true;
    if (candidate_) Retire(std::move(candidate_));
    commons_.guards_paths = false;
    commons_.sockets.CloseAll();
  }

  void Want(Update update) {
    if (!update.launch.ok()) {
      return Report(update.release, update.launch.status().message());
    }
    queued_.reset();
    if (wanted_ && ReleaseOf(*wanted_) == update.release) return;
    if (candidate_) Retire(std::move(candidate_));
    const bool was_swapping = swap_deadline_.has_value();
    swap_deadline_.reset();
    wanted_.reset();
    has_tried_to_mend_ = false;
    if (update.release == ReleaseOf(good_)) {
      if (was_swapping) current_->SwapTo(good_);
      return failures_.Clear();
    }
    wanted_ = *std::move(update.launch);
    if (current_ && current_->has_declared()) {
      current_->TrySwapTo(*wanted_);
      swap_deadline_ = absl::Now() + 2 * kLongestSwap;
    }
  }

  void JudgeSwap() {
    const SwapState state = current_->interpreters().swap_state();
    if (!swap_deadline_) {
      // A process that cannot go back, or came late, is on another release.
      if ((state == SwapState::kRefused || state == SwapState::kStuck) &&
          !wanted_ && !std::exchange(has_tried_to_mend_, true)) {
        wanted_ = good_;
      }
      return;
    }
    const bool is_late = absl::Now() > *swap_deadline_;
    if (state == SwapState::kPending && !is_late) return;
    swap_deadline_.reset();
    if (state == SwapState::kDone) {
      PutOnProbation();
      return Arrive("swapped to ");
    }
    if (state == SwapState::kRefused) {
      Say("modcast: " + current_->interpreters().refusal());
    } else {
      // It may be keeping its requests waiting, so it is replaced first.
      Say("modcast: a process did not finish its swap in time");
      queued_ = std::exchange(wanted_, good_);
    }
    current_->SwapTo(good_);
  }

  void JudgeCandidate() {
    std::optional<std::string> failure = candidate_->Failure();
    const bool serves = before_ && !before_->listening.empty();
    const bool has_finished = !current_ && !serves && candidate_->status() == 0;
    if (candidate_->is_ready() || has_finished) {
      if (current_) Retire(std::move(current_));
      current_ = std::move(candidate_);
      PutOnProbation();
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
    Report(ReleaseOf(TakeWanted()), *failure);
  }

  void StartWhatIsDue() {
    if (current_) {
      if (!wanted_ || absl::Now() < paused_until_) return;
      // Until it is ready, it has not shown what the next one must do.
      if (!current_->is_ready() && current_->age() < kLongestWaitForStart) {
        return;
      }
      if (current_->is_ready() || !current_->signs().served_aside.empty() ||
          current_->signs().resting_in) {
        before_ = current_->signs();
      }
      if (Is(OnUpdate::kRestart)) Retire(std::move(current_));
    }
    if (Is(OnUpdate::kRestart) && !stopping_.empty()) return;
    // The last good release is put to no test: there is nothing else to run.
    absl::StatusOr<std::unique_ptr<Instance>> started =
        wanted_ ? Instance::Start(*wanted_, before_, commons_)
                : Instance::Start(good_, std::nullopt, commons_);
    if (!started.ok()) {
      if (wanted_) Report(ReleaseOf(TakeWanted()), started.status().message());
    } else if (wanted_) {
      candidate_ = *std::move(started);
    } else {
      current_ = *std::move(started);
      if (!commons_.sockets.all().empty()) PutOnProbation();
    }
  }

  void PutOnProbation() {
    // A release that has not lasted its own probation is none to fall back on.
    if (!fallback_ || absl::Now() >= probation_end_) fallback_ = good_;
    probation_end_ = absl::Now() + kProbation;
  }

  void Retire(std::unique_ptr<Instance> instance,
              absl::Duration at_most = absl::InfiniteDuration()) {
    instance->Stop(std::min(policy_.stop_timeout, at_most),
                   /*is_awaited=*/!current_ && !candidate_);
    stopping_.push_back(std::move(instance));
  }

  Launch TakeWanted() {
    return *std::exchange(wanted_, std::exchange(queued_, std::nullopt));
  }

  void Arrive(absl::string_view how) {
    if (ReleaseOf(*wanted_) != ReleaseOf(good_)) failures_.Clear();
    good_ = TakeWanted();
    Say(absl::StrCat("modcast: ", how, ShortId(ReleaseOf(good_))));
  }

  void Report(const std::string& release, absl::string_view cause) {
    const std::string detail =
        absl::StrCat("release ", ShortId(release), " did not come up: ", cause);
    Say(absl::StrCat("modcast: ", detail, "; staying on ",
                     ShortId(ReleaseOf(good_))));
    if (const absl::Status status = failures_.Add(good_, detail);
        !status.ok()) {
      Say(absl::StrCat("modcast: ", status.message()));
    }
  }

  bool Is(OnUpdate mode) const { return policy_.on_update == mode; }

  const UpdatePolicy policy_;
  SystemdNotifier systemd_;
  const SignalQueue signals_;
  ChannelFollower follower_;
  Commons commons_;
  FailureLog failures_;

  Launch good_;                   // The last that came up, or the first.
  std::optional<Launch> wanted_;  // Set while an update is under way.
  std::optional<Launch> queued_;  // What is wanted after that.
  std::optional<Signs> before_;   // Of the last instance that was up.
  // Set while the update is tried in place.
  std::optional<absl::Time> swap_deadline_;
  bool has_tried_to_mend_ = false;
  // What to start if the command fails before its probation ends.
  std::optional<Launch> fallback_;
  absl::Time probation_end_;

  std::unique_ptr<Instance> current_;    // On `good_`. None during a restart.
  std::unique_ptr<Instance> candidate_;  // On `wanted_`, and not yet ready.
  std::list<std::unique_ptr<Instance>> stopping_;

  // A command may outlive SIGINT and SIGQUIT. Updates wait to see if it does.
  absl::Time paused_until_ = absl::InfinitePast();
  bool is_ending_ = false;
  std::optional<int> status_;  // The wait status to end with.
};

}  // namespace

absl::Status RunProgram(const LocalContext& context,
                        const std::vector<std::string>& command,
                        const UpdatePolicy& policy) {
  ASSIGN_OR_RETURN(Launch launch,
                   PlanLaunch(context, command, policy.on_update));
  if (!IsSupervised(policy.on_update)) return launch.Exec();
  ASSIGN_OR_RETURN(SignalQueue signals, SignalQueue::Open());
  return Supervisor(context, std::move(launch), policy, std::move(signals))
      .Run();
}

}  // namespace modcast
