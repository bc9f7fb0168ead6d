#include "client/publish/next_state.h"

namespace modcast {

absl::StatusOr<NextState> ComposeState(
    Server& server, const std::vector<Distribution>& published,
    const Resolved& head, const ComposeRules& rules) {
  ASSIGN_OR_RETURN(const ReleasePtr stable,
                   Compose(published, head.release.get(), rules));
  NextState next{{.release = stable->id()}, {stable}};
  if (!rules.update || !head.move || !head.move->state.canary) return next;

  const ChannelState::Canary& canary = *head.move->state.canary;
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(canary.release.Hex()));
  ASSIGN_OR_RETURN(const Resolved old, Resolve(server, ref));
  ASSIGN_OR_RETURN(const ReleasePtr updated,
                   Annotate(Compose(published, old.release.get(), rules),
                            "the channel's canary"));
  if (updated->id() == stable->id()) return next;
  next.state.canary = {updated->id(), canary.percent};
  next.releases.push_back(updated);
  return next;
}

}  // namespace modcast
