#include "client/supervisor/channel_follower.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/console.h"

namespace modcast {

ChannelFollower::ChannelFollower(LocalContext context, const Launch& running,
                                 OnUpdate mode)
    : context_(std::move(context)), first_(running), mode_(mode) {
  context_.environment.erase(kReleaseVariable);
}

void ChannelFollower::Follow(const std::function<void()>& on_update) {
  std::string position;
  for (std::pair<std::string, absl::Status> said;;) {
    const absl::StatusOr<std::string> moved = AwaitMove(position);
    if (moved.ok() && position.empty() && moved->ends_with(ReleaseOf(first_))) {
      position = *moved;
      continue;
    }
    Update update{.launch = moved.ok() ? Fetch() : moved.status()};
    const absl::Status status = update.launch.status();
    const std::pair outcome(moved.value_or(""), status);
    const bool is_news = std::exchange(said, outcome) != outcome;
    if (is_news && moved.ok() && !absl::IsUnavailable(status)) {
      update.release = status.ok() ? ReleaseOf(*update.launch)
                                   : moved->substr(moved->find(':') + 1);
      const absl::MutexLock lock(&mu_);
      update_ = std::move(update);
      on_update();
    } else if (is_news) {
      Say(absl::StrCat("modcast: not updating: ", status.message()));
    }
    if (status.ok()) {
      position = *moved;
    } else {
      absl::SleepFor(absl::Seconds(2));
    }
  }
}

std::optional<Update> ChannelFollower::Take() {
  const absl::MutexLock lock(&mu_);
  return std::exchange(update_, std::nullopt);
}

void ChannelFollower::NotePython(const Message& request) {
  const absl::MutexLock lock(&mu_);
  FieldReader{request}("suffix", target_)("python", python_);
}

absl::StatusOr<std::string> ChannelFollower::AwaitMove(
    const std::string& position) const {
  ASSIGN_OR_RETURN(const AgentClient agent, context_.OpenAgent());
  while (true) {
    ASSIGN_OR_RETURN(const auto reply,
                     agent.Call(context_.sender(), AwaitRequest{position}));
    if (reply.position != position) return reply.position;
  }
}

absl::StatusOr<Launch> ChannelFollower::Fetch() {
  Sender sender = context_.sender();
  sender.env["MODCAST_FETCH"] = "all";
  {
    const absl::MutexLock lock(&mu_);
    sender.target = target_;
    sender.python = python_;
  }
  ASSIGN_OR_RETURN(const AgentClient agent, context_.OpenAgent());
  ASSIGN_OR_RETURN(
      const ReleaseReply fetched,
      sender.target.ok()
          ? absl::StatusOr<ReleaseReply>(agent.Call(sender, AttachRequest()))
          : absl::StatusOr<ReleaseReply>(agent.Call(sender, ResolveRequest())));
  if (fetched.stale) return Unavailable(fetched.warning);
  // The channel may move again, but this is the release that is here.
  LocalContext pinned = context_;
  pinned.environment[kReleaseVariable] = Lookup(fetched.env, kReleaseVariable);
  return PlanLaunch(pinned, first_.command, mode_);
}

}  // namespace modcast
