#include "client/agent/agent.h"

#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/launch/inheritance.h"
#include "client/settings/cache_directory.h"

namespace modcast {

namespace {

constexpr absl::Duration kFlushTimeout = absl::Seconds(2);

}  // namespace

Agent::Agent(const fs::path& cache, SenderListener listener)
    : cache_(cache), layout_(cache), listener_(std::move(listener)) {}

template <typename Request, typename... Requests>
absl::StatusOr<Message> Agent::Dispatch(const Call& call,
                                        const Message& message) {
  if (message.Get("op") == Request::kOp) {
    ASSIGN_OR_RETURN(const Request request, ReadFields<Request>(message));
    ASSIGN_OR_RETURN(auto reply, On(call, request));
    return EncodeReply(std::move(reply));
  }
  if constexpr (sizeof...(Requests) > 0)
    return Dispatch<Requests...>(call, message);
  return Invalid("the agent has no operation '", message.Get("op"), "'");
}

absl::StatusOr<Message> Agent::Answer(const Message& request,
                                      Installer::Progress progress) {
  if (request.Get("op") == kStatusOp) {
    return EncodeReply(StatusReply{static_cast<uint64_t>(getpid()), busy()});
  }
  ASSIGN_OR_RETURN(Sender sender, ReadFields<Sender>(request));
  ASSIGN_OR_RETURN(Settings settings, Settings::Load(sender.env, sender.cwd));
  if (const auto token =
          sender.saved_in ? tokens_.Find(TokenKey(*sender.saved_in, settings))
                          : nullptr) {
    sender.env["MODCAST_TOKEN"] = *token;
    ASSIGN_OR_RETURN(settings, Settings::Load(sender.env, sender.cwd));
  }
  if (sender.if_auto && !settings.automatic) {
    return Message().Add("inactive", "1");
  }
  // A Python process guesses where its agent is, without reading config files.
  if (sender.guessed) {
    ASSIGN_OR_RETURN(const fs::path cache,
                     ChooseCacheDirectory(settings, sender.env));
    if (cache != cache_) return Message().Add("elsewhere", "1");
  }
  const Call call{sender, settings, UpstreamFor(settings), progress};
  const auto announce = [&] {
    if (call.upstream.ok())
      listener_(sender, ReporterFor(*call.upstream, settings));
  };
  announce();
  const absl::Cleanup announce_again = announce;
  return Dispatch<AttachRequest, RequireRequest, ResolveRequest, ExitRequest,
                  AwaitRequest, PrepareRequest, ConnectRequest, GapRequest,
                  TrimRequest>(call, request);
}

absl::StatusOr<std::shared_ptr<Upstream>> Agent::UpstreamFor(
    const Settings& settings) {
  ASSIGN_OR_RETURN(Access access, settings.LoadAccess());
  const std::pair key(access.Key(), settings.host);
  if (std::shared_ptr<Upstream> upstream = upstreams_.Find(key))
    return upstream;
  std::shared_ptr<Upstream> upstream = upstreams_.Insert(
      key, std::make_shared<Upstream>(std::move(access), settings.host, layout_,
                                      manifests_));
  // Whoever has the token lets the records that are waiting for it be sent.
  ReporterFor(upstream, settings);
  return upstream;
}

Reporter& Agent::ReporterFor(const std::shared_ptr<Upstream>& upstream,
                             const Settings& settings) {
  return reporters_.For(
      std::shared_ptr<Server>(upstream, &upstream->server()), settings,
      [upstream](const absl::Status& refusal) {
        upstream->chooser().NoteFailure(Digest(), refusal).IgnoreError();
      });
}

absl::StatusOr<Choice> Agent::Choose(const Call& call,
                                     const ResolveRequest& request,
                                     ReleaseReply& reply) {
  const Settings& settings = call.settings;
  const std::optional<Inheritance> inherited = call.Inherited(request.worker);
  ASSIGN_OR_RETURN(const std::shared_ptr<Upstream> upstream, call.upstream);
  ReleaseChooser& chooser = upstream->chooser();
  ASSIGN_OR_RETURN(Choice choice,
                   inherited ? chooser.Inherit(inherited->release, settings)
                             : chooser.Resolve(settings.channel, settings));
  reply.release = choice.release->id();
  reply.ref = settings.channel.str();
  if (const auto& name = settings.channel.channel())
    reply.channel = name->str();
  reply.stale = inherited ? inherited->stale : choice.stale;
  reply.warning = choice.warning;
  reply.env = Bequeath({reply.release, reply.stale}, settings, call.sender.env,
                       call.sender.bootstrap.value_or(""));
  // In a container or a batch job, an agent dies with those who started it.
  if (settings.flush_at_exit.value_or(IsNew())) {
    reply.env["MODCAST_FLUSH_AT_EXIT"] = "1";
    reply.flush = true;
  }
  if (!settings.patch.empty() || !settings.reload.empty()) {
    reply.patch = absl::StrJoin(settings.patch, ",");
    reply.reload = absl::StrJoin(settings.reload, ",");
  }
  has_chosen_ = true;
  reply.host = settings.host;
  reply.logs = ReporterFor(upstream, settings).logs();
  // If this fails so will the process's log, and that is recorded as a gap.
  MakeDirectories(reply.logs).IgnoreError();
  return choice;
}

bool Agent::IsNew() const {
  return !has_chosen_ || absl::Now() - started_ < absl::Milliseconds(200);
}

Agent::ReplyTo<GapRequest> Agent::On(const Call& call,
                                     const GapRequest& request) {
  ASSIGN_OR_RETURN(const auto upstream, call.upstream);
  ReporterFor(upstream, call.settings).NoteUnlogged(Printable(request.detail));
  return NoFields();
}

Agent::ReplyTo<ExitRequest> Agent::On(const Call& call,
                                      const ExitRequest& request) {
  if (request.release) {
    // What it wrote in a layer that it shares must not last in a later release.
    if (const auto spec = SpecFor(*request.release, call); spec.ok()) {
      views_.DoubtSuccessor(*request.release, *spec).IgnoreError();
    }
  }
  ASSIGN_OR_RETURN(const auto upstream, call.upstream);
  if (call.settings.flush_at_exit.value_or(IsNew()) && !call.settings.offline) {
    ReporterFor(upstream, call.settings).Flush(absl::Now() + kFlushTimeout);
  }
  return NoFields();
}

Agent::ReplyTo<TrimRequest> Agent::On(const Call&, const TrimRequest& request) {
  ASSIGN_OR_RETURN(const Evicted evicted, views_.TrimTo(request.size));
  return TrimRequest::Reply{evicted.views, evicted.size, evicted.saved_files,
                            absl::StrJoin(evicted.saved_in, "\n")};
}

void Agent::SendRecords(const std::optional<Sender>& sender) {
  if (sender) {
    const auto settings = Settings::Load(sender->env, sender->cwd);
    if (settings.ok()) UpstreamFor(*settings).IgnoreError();
  }
  reporters_.FlushAll(absl::Now() + kFlushTimeout);
}

Agent::ReplyTo<ConnectRequest> Agent::On(const Call& call,
                                         const ConnectRequest&) {
  // A watchdog speaks for a Python that is running, and may ask nothing more.
  if (!call.upstream.ok() || call.settings.offline ||
      !call.settings.channel.follows_channel())
    return NoFields();
  if (const auto spec = SpecFor(Digest(), call); spec.ok()) {
    views_.set_capacity(call.settings.cache_size);
    prefetcher_.Add({*call.upstream,
                     &ReporterFor(*call.upstream, call.settings), call.settings,
                     *spec});
  }
  return NoFields();
}

Agent::ReplyTo<ResolveRequest> Agent::On(const Call& call,
                                         const ResolveRequest& request) {
  ResolveRequest::Reply reply;
  ASSIGN_OR_RETURN(const Choice choice, Choose(call, request, reply));
  for (const Distribution& distribution : choice.release->distributions()) {
    reply.scripts.insert(reply.scripts.end(), distribution.scripts.begin(),
                         distribution.scripts.end());
  }
  return reply;
}

}  // namespace modcast
