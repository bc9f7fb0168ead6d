#include "client/cli/channel_follower.h"

#include "absl/time/clock.h"
#include "client/agent/view_messages.h"
#include "client/cli/output.h"
#include "client/launch/inheritance.h"
#include "client/publish/python.h"

namespace modcast {

ChannelFollower::ChannelFollower(Context context, LaunchPlanner plan,
                                 const Launch& running)
    : context_(std::move(context)),
      plan_(std::move(plan)),
      release_(Lookup(running.environment, kReleaseVariable)
                   .substr(0, 2 * Digest::kSize)) {
  context_.environment.erase(kReleaseVariable);
  if (running.program.filename().string().starts_with("python")) {
    context_.settings.python = running.program;
  }
}

Launch ChannelFollower::Next() {
  for (absl::Status said;;) {
    absl::StatusOr<std::optional<Launch>> step = Step();
    if (step.ok() && step->has_value()) return **std::move(step);
    if (step.ok()) continue;
    if (std::exchange(said, step.status()) != step.status()) {
      Say(absl::StrCat("modcast: not restarting: ", said.message()));
    }
    absl::SleepFor(absl::Seconds(2));
  }
}

absl::StatusOr<std::optional<Launch>> ChannelFollower::Step() {
  ASSIGN_OR_RETURN(const AgentClient agent, context_.OpenAgent());
  ASSIGN_OR_RETURN(
      const Message moved,
      agent.Call(context_.AgentRequest("await").Add("position", position_)));
  const std::string& position = moved.Get("position");
  std::optional<Launch> launch;
  if (position != position_ && !position.ends_with(release_)) {
    ASSIGN_OR_RETURN(const Message fetched, Prefetch(agent));
    if (!fetched.Get("stale").empty()) {
      return absl::UnavailableError(fetched.Get("warning"));
    }
    if (fetched.Get("release") != release_) {
      // The channel may move again, but this is the release that is here.
      Context pinned = context_;
      pinned.environment[kReleaseVariable] =
          Lookup(fetched.GetEnvironment("env"), kReleaseVariable);
      ASSIGN_OR_RETURN(launch, plan_(pinned));
      release_ = fetched.Get("release");
      Say("modcast: restarting on " +
          release_.substr(0, Digest::kShortHexSize));
    }
  }
  position_ = position;
  return launch;
}

absl::StatusOr<Message> ChannelFollower::Prefetch(
    const AgentClient& agent) const {
  Context whole = context_;
  whole.environment["MODCAST_FETCH"] = "all";
  ASSIGN_OR_RETURN(const Python python, Python::Probe(whole.settings.python));
  Message request = whole.AgentRequest("attach");
  WriteTarget({python.interpreter, {.magic = python.magic}}, request);
  return agent.Call(request);
}

}  // namespace modcast
