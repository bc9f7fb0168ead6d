#include "client/agent/agent.h"

#include <unistd.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "client/agent/view_messages.h"
#include "client/cache/launchers.h"
#include "client/launch/inheritance.h"
#include "client/settings/cache_directory.h"

namespace modcast {

namespace {

constexpr absl::Duration kFlushTimeout = absl::Seconds(2);

}  // namespace

Agent::Agent(const fs::path& cache, Observer observer)
    : cache_(cache), layout_(cache), observer_(std::move(observer)) {}

absl::StatusOr<Message> Agent::Answer(const Message& request,
                                      Installer::Progress progress) {
  const std::string& op = request.Get("op");
  if (op == "status") {
    return Message()
        .Add("pid", absl::StrCat(getpid()))
        .Add("busy", busy() ? "1" : "");
  }
  const Environment environment = request.GetEnvironment("env");
  ASSIGN_OR_RETURN(const Settings settings,
                   Settings::Load(environment, request.Get("cwd")));
  if (request.Has("if_auto") && !settings.automatic) {
    return Message().Add("inactive", "1");
  }
  // A Python process guesses where its agent is, without reading config files.
  if (request.Has("guessed")) {
    ASSIGN_OR_RETURN(const fs::path cache,
                     ChooseCacheDirectory(settings, environment));
    if (cache != cache_) return Message().Add("elsewhere", "1");
  }
  const Call call{request, environment, settings, ScopeFor(settings), progress};
  const auto observe = [&] {
    if (call.scope.ok()) observer_(request, ReporterFor(*call.scope, settings));
  };
  observe();
  const absl::Cleanup observe_again = observe;
  if (op == "connect") return Connect(call);
  if (op == "expect") return Expect(call);
  if (op == "resolve") return Resolve(call);
  if (op == "await") return AwaitMove(call);
  if (op == "prepare") return PrepareSwap(call);
  if (op == "attach") return Attach(call);
  if (op == "require") return Require(call);
  if (op == "trim") return Trim(call);
  if (op == "exit" || op == "gap") return Report(call);
  return Invalid("the agent has no operation '", op, "'");
}

absl::StatusOr<std::shared_ptr<Scope>> Agent::ScopeFor(
    const Settings& settings) {
  ASSIGN_OR_RETURN(Access access, settings.LoadAccess());
  const std::pair key(access.Key(), settings.host);
  if (std::shared_ptr<Scope> scope = scopes_.Find(key)) return scope;
  std::shared_ptr<Scope> scope = scopes_.Insert(
      key, std::make_shared<Scope>(std::move(access), settings.host, layout_,
                                   manifests_));
  // Whoever has the token lets the records that are waiting for it be sent.
  ReporterFor(scope, settings);
  return scope;
}

Reporter& Agent::ReporterFor(const std::shared_ptr<Scope>& scope,
                             const Settings& settings) {
  return reporters_.For(std::shared_ptr<Server>(scope, &scope->server()),
                        settings, [scope](const absl::Status& refusal) {
                          scope->NoteFailure(Digest(), refusal).IgnoreError();
                        });
}

absl::StatusOr<ReleasePtr> Agent::Choose(const Call& call, Message& reply) {
  const Settings& settings = call.settings;
  const std::optional<Inheritance> inherited = call.Inherited();
  ASSIGN_OR_RETURN(const std::shared_ptr<Scope> scope, call.scope);
  const auto choose = [&] {
    if (inherited) return scope->Inherit(inherited->release, settings);
    const std::string ticket = FindTicket(call.environment);
    return ticket.empty() ? scope->Resolve(settings.channel, settings)
                          : early_choices_.Take(ticket, scope, settings);
  };
  ASSIGN_OR_RETURN(const Choice choice, choose());
  const Inheritance own{choice.release->id(),
                        inherited ? inherited->stale : choice.stale};
  reply.Add("release", own.release.Hex())
      .Add("ref", settings.channel.str())
      .Add("channel",
           settings.channel.channel() ? settings.channel.channel()->str() : "")
      .Add("stale", own.stale ? "1" : "")
      .Add("warning", choice.warning)
      .Add("env", Bequeath(own, settings, call.environment,
                           call.request.Get("bootstrap")));
  // In a container or a batch job, an agent dies with those who started it.
  if (settings.flush_at_exit.value_or(IsNew())) {
    reply.Add("env", "MODCAST_FLUSH_AT_EXIT=1").Add("flush", "1");
  }
  if (!settings.patch.empty() || !settings.reload.empty()) {
    reply.Add("patch", absl::StrJoin(settings.patch, ","))
        .Add("reload", absl::StrJoin(settings.reload, ","));
  }
  has_chosen_ = true;
  const fs::path& logs = ReporterFor(scope, settings).logs();
  // If this fails so will the process's log, and that is recorded as a gap.
  MakeDirectories(logs).IgnoreError();
  reply.Add("host", settings.host).Add("logs", logs.native());
  return choice.release;
}

bool Agent::IsNew() const {
  return !has_chosen_ || absl::Now() - started_ < absl::Milliseconds(200);
}

absl::StatusOr<Message> Agent::Report(const Call& call) {
  ASSIGN_OR_RETURN(const auto scope, call.scope);
  Reporter& reporter = ReporterFor(scope, call.settings);
  if (call.request.Get("op") == "gap") {
    reporter.NoteUnlogged(Printable(call.request.Get("detail")));
  } else if (call.settings.flush_at_exit.value_or(IsNew()) &&
             !call.settings.offline) {
    reporter.Flush(absl::Now() + kFlushTimeout);
  }
  return Message();
}

absl::StatusOr<Message> Agent::Trim(const Call& call) {
  uint64_t capacity = 0;
  if (!absl::SimpleAtoi(call.request.Get("size"), &capacity))
    return Invalid("no size is given");
  ASSIGN_OR_RETURN(const Evicted evicted, views_.TrimTo(capacity));
  return Message()
      .Add("views", absl::StrCat(evicted.views))
      .Add("size", absl::StrCat(evicted.size));
}

void Agent::SendRecords(const Message& request) {
  const auto settings =
      Settings::Load(request.GetEnvironment("env"), request.Get("cwd"));
  if (request.Has("env") && settings.ok()) ScopeFor(*settings).IgnoreError();
  reporters_.FlushAll(absl::Now() + kFlushTimeout);
}

absl::StatusOr<Message> Agent::Expect(const Call& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Scope> scope, call.scope);
  early_choices_.Prepare(call.request.Get("ticket"), scope, call.settings);
  return Message();
}

absl::StatusOr<Message> Agent::Connect(const Call& call) {
  if (!call.scope.ok() || call.settings.offline) return Message();
  // A standby speaks for a Python that is running, and may ask nothing more.
  if (const auto target = ReadTarget(call.request); target.ok()) {
    views_.set_capacity(call.settings.cache_size);
    prefetcher_.Add({*call.scope, &ReporterFor(*call.scope, call.settings),
                     call.settings, *target});
  }
  return Message();
}

absl::Status Agent::PutScriptsOnPath(const Call& call, const Release& release,
                                     Message& reply) {
  ASSIGN_OR_RETURN(const std::optional<fs::path> launchers,
                   ProvideLaunchers(layout_, release, call.settings.python));
  if (launchers) {
    reply.Add("env",
              "PATH=" + PutFirst(SearchPath(call.environment), *launchers));
  }
  return absl::OkStatus();
}

absl::StatusOr<Message> Agent::Resolve(const Call& call) {
  Message reply;
  ASSIGN_OR_RETURN(const ReleasePtr release, Choose(call, reply));
  RETURN_IF_ERROR(PutScriptsOnPath(call, *release, reply));
  return reply;
}

absl::StatusOr<std::shared_ptr<View>> Agent::ViewFor(const Digest& id,
                                                     const Call& call) {
  ASSIGN_OR_RETURN(const Target target, ReadTarget(call.request));
  views_.set_capacity(call.settings.cache_size);
  if (std::shared_ptr<View> view = views_.Find(id, target)) return view;
  ReleasePtr release = manifests_.Find(id);
  if (!release) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Scope> scope, call.scope);
    ASSIGN_OR_RETURN(const Choice choice, scope->Inherit(id, call.settings));
    release = choice.release;
  }
  return views_.Open(release, target);
}

absl::StatusOr<Message> Agent::Attach(const Call& call) {
  // The guess travels beside the call that picks the release.
  const std::string& program = call.request.Get("program");
  Predictor::Guess guess;
  if (call.scope.ok() && call.Predicts()) {
    guess = predictor_.Ask(*call.scope, program);
  }
  // A process that inherits waits for no call, so it would wait for this one.
  if (guess.names.valid() && !call.Inherited()) {
    ASSIGN_OR_RETURN(const Target target, ReadTarget(call.request));
    guess.offer = predictor_.AskForOffer(*call.scope, call.settings.channel,
                                         program, target);
  }
  Message reply;
  ASSIGN_OR_RETURN(const ReleasePtr release, Choose(call, reply));
  ASSIGN_OR_RETURN(const auto view, ViewFor(release->id(), call));
  if (guess.names.valid())
    predictor_.Fetch(std::move(guess), {.view = view, .scope = call.scope});
  if (!FindTicket(call.environment).empty()) {
    RETURN_IF_ERROR(PutScriptsOnPath(call, *release, reply));
  }
  const ViewPlan& plan = view->plan();
  view->DistrustIfCut(plan.ForStartup());
  RETURN_IF_ERROR(Install(call, view,
                          call.settings.fetch == FetchMode::kAll
                              ? plan.All()
                              : plan.Closure(plan.ForStartup()))
                      .status());
  DescribeView(layout_, *view, reply);
  return reply.Add("trace", call.settings.trace ? "1" : "");
}

absl::StatusOr<Message> Agent::Require(const Call& call) {
  ASSIGN_OR_RETURN(const Digest id,
                   Digest::FromHex(call.request.Get("release")));
  ASSIGN_OR_RETURN(const auto view, ViewFor(id, call));
  ASSIGN_OR_RETURN(const std::vector<size_t> wanted,
                   ReadWantedGroups(call.request, *view));
  if (call.request.Has("script")) view->DistrustIfCut(wanted);
  if (call.request.Has("repair")) {
    for (const size_t group : wanted) view->Distrust(group);
  }
  const std::vector<size_t> groups = view->plan().Closure(wanted);
  ASSIGN_OR_RETURN(const bool downloaded, Install(call, view, groups));
  Message reply;
  DescribeReady(view->plan(), groups, reply);
  return reply.Add("downloaded", downloaded ? "1" : "");
}

absl::StatusOr<bool> Agent::Install(const Call& call,
                                    const std::shared_ptr<View>& view,
                                    std::vector<size_t> groups) {
  Installer::Order order{
      .view = view,
      .groups = std::move(groups),
      .scope = call.settings.offline
                   ? absl::UnavailableError(
                         "it is not in the cache, and MODCAST_OFFLINE is set")
                   : call.scope};
  ASSIGN_OR_RETURN(const Installer::Ticket ticket, installer_.Start(order));
  if (ticket.started_any && order.scope.ok() && call.request.Has("module")) {
    predictor_.NoteImport(call.Predicts() ? call.request.Get("program") : "",
                          call.request.Get("module"), order);
  }
  absl::StatusOr<bool> downloaded =
      installer_.Wait(ticket, [&](uint64_t done, uint64_t total) {
        completer_.NoteDemand();
        call.progress(done, total);
      });
  if (!ticket.jobs.empty()) completer_.NoteDemand();
  const bool complete = call.settings.fetch != FetchMode::kUsed;
  const std::shared_ptr<Scope> scope = order.scope.value_or(nullptr);
  completer_.Add(view, complete ? scope : nullptr);
  if (scope) {
    prefetcher_.Add({scope, &ReporterFor(scope, call.settings), call.settings,
                     view->plan().target()});
  }
  return downloaded;
}

}  // namespace modcast
