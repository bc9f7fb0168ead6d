#include "client/supervisor/channel_follower.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/console.h"

namespace modcast {

ChannelFollower::ChannelFollower(LocalContext context, LaunchPlanner plan,
                                 const Launch& running)
    : context_(std::move(context)),
      plan_(std::move(plan)),
      first_release_(ReleaseOf(running)) {
  context_.environment.erase(kReleaseVariable);
}

void ChannelFollower::Follow(const std::function<void()>& on_update) {
  std::string position;
  for (std::pair<std::string, absl::Status> said;;) {
    const absl::StatusOr<std::string> moved = AwaitMove(position);
    if (moved.ok() && position.empty() && moved->ends_with(first_release_)) {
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
  python_ = request;
}

absl::StatusOr<std::string> ChannelFollower::AwaitMove(
    const std::string& position) const {
  ASSIGN_OR_RETURN(const AgentClient agent, context_.OpenAgent());
  while (true) {
    ASSIGN_OR_RETURN(
        const Message reply,
        agent.Call(context_.AgentRequest("await").Add("position", position)));
    if (reply.Get("position") != position) return reply.Get("position");
  }
}

absl::StatusOr<Launch> ChannelFollower::Fetch() {
  LocalContext whole = context_;
  whole.environment["MODCAST_FETCH"] = "all";
  Message request = whole.AgentRequest("resolve");
  if (const absl::MutexLock lock(&mu_); python_) {
    request = whole.AgentRequest("attach");
    for (const char* field : {"suffix", "magic", "optimize"}) {
      request.Add(field, python_->Get(field));
    }
  }
  ASSIGN_OR_RETURN(const AgentClient agent, context_.OpenAgent());
  ASSIGN_OR_RETURN(const Message fetched, agent.Call(request));
  if (!fetched.Get("stale").empty()) {
    return absl::UnavailableError(fetched.Get("warning"));
  }
  // The channel may move again, but this is the release that is here.
  LocalContext pinned = context_;
  pinned.environment[kReleaseVariable] =
      Lookup(fetched.GetEnvironment("env"), kReleaseVariable);
  return plan_(pinned);
}

}  // namespace modcast
