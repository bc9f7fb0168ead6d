// The agent's answers to processes that follow a channel.

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/agent/agent.h"
#include "client/agent/view_changes.h"
#include "client/agent/view_messages.h"
#include "client/launch/inheritance.h"

namespace modcast {

absl::StatusOr<Message> Agent::AwaitMove(const Call& call) {
  // Less than the silence after which a client gives the agent up. It also
  // bounds how long a client that has gone keeps a thread.
  constexpr absl::Duration kLongestWait = absl::Seconds(20);
  std::string position = call.request.Get("position");
  if (call.settings.offline) {
    absl::SleepFor(kLongestWait);
  } else {
    ASSIGN_OR_RETURN(const auto scope, call.scope);
    ASSIGN_OR_RETURN(
        position, watches_.Await(scope, call.settings, position, kLongestWait));
  }
  return Message().Add("position", position);
}

absl::StatusOr<Message> Agent::PrepareSwap(const Call& call) {
  ASSIGN_OR_RETURN(const Digest running,
                   Digest::FromHex(call.request.Get("release")));
  Call afresh = call;
  // A supervisor's process goes where it is told, and any other asks the
  // server.
  afresh.environment[kReleaseVariable] = call.request.Get("pin");
  Message reply;
  ASSIGN_OR_RETURN(const ReleasePtr release, Choose(afresh, reply));
  // The last known release is good enough to start on, but is no news.
  if (!reply.Get("stale").empty() && !call.settings.offline) {
    const std::string& warning = reply.Get("warning");
    return absl::UnavailableError(warning.substr(0, warning.rfind("; ")));
  }
  if (release->id() == running) return reply;

  ASSIGN_OR_RETURN(const auto before, ViewFor(running, call));
  ASSIGN_OR_RETURN(const auto after, ViewFor(release->id(), call));
  const ViewPlan& plan = after->plan();
  const std::vector<std::string> loaded =
      absl::StrSplit(call.request.Get("loaded"), '/', absl::SkipEmpty());
  for (const std::string& name : loaded) {
    RETURN_IF_ERROR(plan.selection().CheckFits(name));
  }
  RETURN_IF_ERROR(Install(call, after,
                          call.settings.fetch == FetchMode::kAll
                              ? plan.All()
                              : GroupsInUse(plan, loaded))
                      .status());

  ASSIGN_OR_RETURN(const auto scope, call.scope);
  std::vector<ReleasePtr> releases = {release};
  if (ReleasePtr old = manifests_.Find(running)) releases.push_back(old);
  ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                   ListViewChanges(before->plan(), plan, loaded, layout_,
                                   scope->server(), releases));
  DescribeView(layout_, *after, reply);
  return reply.Add("changes", absl::StrJoin(changes, "//"))
      .Add("sources", absl::StrJoin(SourceNames(plan), "/"))
      .Add("trace", call.settings.trace ? "1" : "");
}

}  // namespace modcast
