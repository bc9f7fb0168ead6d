// The agent's answers to processes that follow a channel.

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/agent/agent.h"
#include "client/agent/view_messages.h"
#include "client/fetch/view_changes.h"
#include "client/launch/inheritance.h"

namespace modcast {

Agent::ReplyTo<AwaitRequest> Agent::On(const Call& call,
                                       const AwaitRequest& request) {
  // Less than the silence after which a client gives the agent up. It also
  // bounds how long a client that has gone keeps a thread.
  constexpr absl::Duration kLongestWait = absl::Seconds(20);
  if (call.settings.offline) {
    absl::SleepFor(kLongestWait);
    return request;
  }
  ASSIGN_OR_RETURN(const auto upstream, call.upstream);
  ASSIGN_OR_RETURN(
      std::string position,
      watches_.Await(upstream, call.settings, request.position, kLongestWait));
  return AwaitRequest{std::move(position)};
}

Agent::ReplyTo<PrepareRequest> Agent::On(const Call& call,
                                         const PrepareRequest& request) {
  const Digest& running = request.release;
  Call afresh = call;
  // A supervisor's process goes where it is told, and any other asks the
  // server.
  afresh.sender.env[kReleaseVariable] = request.pin.value_or("");
  PrepareRequest::Reply reply;
  ASSIGN_OR_RETURN(const Choice choice,
                   Choose(afresh, {.worker = true}, reply));
  // The last known release is good enough to start on, but is no news.
  if (reply.stale && !call.settings.offline) {
    return Unavailable(choice.outage);
  }
  const ReleasePtr& release = choice.release;
  if (release->id() == running) return reply;

  ASSIGN_OR_RETURN(const auto before, ViewFor(running, call));
  ASSIGN_OR_RETURN(const auto after, ViewFor(release->id(), call));
  RETURN_IF_ERROR(after->MakeCurrent());
  const ViewPlan& plan = after->plan();
  const Names& loaded = request.loaded;
  for (const std::string& name : loaded) {
    RETURN_IF_ERROR(plan.selection().CheckFits(name));
  }
  RETURN_IF_ERROR(Install(call, after,
                          call.settings.fetch == FetchMode::kAll
                              ? plan.All()
                              : UnitsInUse(plan, loaded))
                      .status());

  ASSIGN_OR_RETURN(const auto upstream, call.upstream);
  std::vector<ReleasePtr> releases = {release};
  if (ReleasePtr old = manifests_.Find(running)) releases.push_back(old);
  ASSIGN_OR_RETURN(const std::vector<std::string> changes,
                   ListViewChanges(before->plan(), plan, loaded, layout_,
                                   upstream->server(), releases));
  DescribeView(layout_, *after, call.sender, call.settings, reply);
  reply.changes = absl::StrJoin(changes, "//");
  reply.sources = SourceNames(plan);
  return reply;
}

}  // namespace modcast
