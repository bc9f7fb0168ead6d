#include "client/agent/agent.h"

#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/agent/view_choice.h"
#include "client/agent/view_messages.h"
#include "client/launch/inheritance.h"
#include "client/settings/cache_directory.h"

namespace modcast {

namespace {

constexpr absl::Duration kFlushTimeout = absl::Seconds(2);

std::string TokenKey(const std::string& prefix, const Settings& settings) {
  return absl::StrCat(prefix, " ",
                      Access{.servers = settings.servers}.Key().Hex());
}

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

absl::StatusOr<ViewSpec> Agent::SpecFor(const Digest& release,
                                        const Call& call) const {
  const std::string store =
      call.upstream.ok() ? (*call.upstream)->chooser().store() : "";
  return ChooseViewSpec(call.sender, call.settings, store, release, layout_);
}

absl::StatusOr<std::shared_ptr<View>> Agent::ViewFor(const Digest& id,
                                                     const Call& call) {
  ASSIGN_OR_RETURN(const ViewSpec spec, SpecFor(id, call));
  views_.set_capacity(call.settings.cache_size);
  std::shared_ptr<View> view = views_.Find(id, spec);
  if (!view) {
    ReleasePtr release = manifests_.Find(id);
    if (!release) {
      ASSIGN_OR_RETURN(const std::shared_ptr<Upstream> upstream, call.upstream);
      ASSIGN_OR_RETURN(const Choice choice,
                       upstream->chooser().Inherit(id, call.settings));
      release = choice.release;
    }
    ASSIGN_OR_RETURN(view, views_.Open(release, spec));
  }
  // It may be new to a process that is running, if the cache has been deleted.
  if (!view->virtual_env().IsConfigured()) {
    RETURN_IF_ERROR(Configure(call, *view, VirtualEnv::Saving::kIfAbsent));
  }
  return view;
}

absl::Status Agent::Configure(const Call& call, View& view,
                              VirtualEnv::Saving saving) {
  if (!call.sender.bootstrap) return absl::OkStatus();
  if (const std::string token = Lookup(call.sender.env, "MODCAST_TOKEN");
      !token.empty()) {
    const std::string key = TokenKey(view.placement().data, call.settings);
    if (const auto kept = tokens_.Find(key); kept && *kept != token)
      tokens_.Erase(key);
    tokens_.Insert(key, std::make_shared<const std::string>(token));
  }
  return view.virtual_env().Configure(
      *call.sender.bootstrap,
      VariablesToSave(call.sender, call.settings, view.release_id(),
                      view.plan().spec()),
      saving);
}

Agent::ReplyTo<AttachRequest> Agent::On(const Call& call,
                                        const AttachRequest& request) {
  // The guess travels beside the call that picks the release.
  const std::string program = request.program.value_or("");
  Predictor::Guess guess;
  if (call.upstream.ok() && call.Predicts()) {
    guess = predictor_.Ask(*call.upstream, program);
  }
  // A process that inherits waits for no call, so it would wait for this one.
  if (guess.names.valid() && call.sender.target.ok() &&
      !call.Inherited(request.worker)) {
    guess.preload = predictor_.AskForPreload(
        *call.upstream, call.settings.channel, program, *call.sender.target);
  }
  ViewReply reply;
  RETURN_IF_ERROR(Choose(call, request, reply).status());
  // A child stays with its parent's owner, unless it is given another channel.
  const bool inherits = call.Inherited(request.worker).has_value();
  Call owned = call;
  if (!inherits ||
      !(reply.channel.empty() ||
        IsOwnerOf(call.sender.owner.value_or(""), reply.channel))) {
    owned.sender.owner.reset();
  }
  ASSIGN_OR_RETURN(const auto view, ViewFor(reply.release, owned));
  using Saving = VirtualEnv::Saving;
  RETURN_IF_ERROR(Configure(call, *view,
                            request.lasting     ? Saving::kForGood
                            : call.sender.owner ? Saving::kIfAbsent
                                                : Saving::kLatest));
  if (!inherits || request.resolved || !view->HasBeenUsed()) {
    // A look back at an earlier move leaves the channel's view as it is.
    RETURN_IF_ERROR(call.settings.channel.generation() == 0
                        ? view->MakeCurrent()
                        : view->DoubtUnlessCurrent());
  }
  if (guess.names.valid())
    predictor_.Fetch(std::move(guess),
                     {.view = view, .upstream = call.upstream});
  const ViewPlan& plan = view->plan();
  std::vector<size_t> units = plan.ForScript(request.script.value_or(""));
  units.insert(units.end(), plan.ForStartup().begin(), plan.ForStartup().end());
  view->DistrustIfCut(units);
  RETURN_IF_ERROR(Install(call, view,
                          call.settings.fetch == FetchMode::kAll
                              ? plan.All()
                              : plan.Closure(units))
                      .status());
  DescribeView(layout_, *view, call.sender, call.settings, reply);
  return reply;
}

Agent::ReplyTo<RequireRequest> Agent::On(const Call& call,
                                         const RequireRequest& request) {
  ASSIGN_OR_RETURN(const auto view, ViewFor(request.release, call));
  if (request.data)
    RETURN_IF_ERROR(Install(call, view, view->plan().ForMetadata("")).status());
  ASSIGN_OR_RETURN(const std::vector<size_t> wanted,
                   WantedUnits(request, *view));
  if (request.script) view->DistrustIfCut(wanted);
  if (request.repair) {
    for (const size_t unit : wanted) {
      view->Distrust(unit);
      // An installer that has replaced a project's files has replaced these
      // too.
      for (const size_t metadata : view->plan().MetadataOf(unit))
        view->Distrust(metadata);
    }
  }
  const std::vector<size_t> units = view->plan().Closure(wanted);
  ASSIGN_OR_RETURN(const bool downloaded, Install(call, view, units, request));
  const bool complete = view->IsComplete();
  return RequireRequest::Reply{
      ReadyNames(view->plan(), complete ? view->plan().AllFiles() : units),
      downloaded, complete};
}

absl::StatusOr<bool> Agent::Install(const Call& call,
                                    const std::shared_ptr<View>& view,
                                    std::vector<size_t> units,
                                    const RequireRequest& cause) {
  Installer::Order order{
      .view = view,
      .units = std::move(units),
      .upstream =
          call.settings.offline
              ? Unavailable(
                    "it is not in the cache, and MODCAST_OFFLINE is set")
              : call.upstream};
  ASSIGN_OR_RETURN(const Installer::Pending pending, installer_.Start(order));
  if (pending.started_any && order.upstream.ok() && cause.module) {
    predictor_.NoteImport(call.Predicts() ? cause.program.value_or("") : "",
                          *cause.module, order);
  }
  absl::StatusOr<bool> downloaded =
      installer_.Wait(pending, [&](uint64_t done, uint64_t total) {
        completer_.NoteDemand();
        call.progress(done, total);
      });
  if (!pending.jobs.empty()) completer_.NoteDemand();
  const bool complete = call.settings.fetch != FetchMode::kUsed;
  const std::shared_ptr<Upstream> upstream = order.upstream.value_or(nullptr);
  completer_.Add(view, complete ? upstream : nullptr);
  if (upstream) {
    prefetcher_.Add({upstream, &ReporterFor(upstream, call.settings),
                     call.settings, view->plan().spec()});
  }
  return downloaded;
}

}  // namespace modcast
