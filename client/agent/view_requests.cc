// The agent's answers to processes that want a view, or files in one.

#include <string>
#include <utility>
#include <vector>

#include "client/agent/agent.h"
#include "client/agent/view_choice.h"
#include "client/agent/view_messages.h"

namespace modcast {

std::string Agent::TokenKey(const std::string& prefix,
                            const Settings& settings) {
  return absl::StrCat(prefix, " ",
                      Access{.servers = settings.servers}.Key().Hex());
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
  if (const std::string token = Lookup(call.sender.env, "MODCAST_TOKEN");
      !token.empty()) {
    const std::string key = TokenKey(view->placement().data, call.settings);
    if (const auto kept = tokens_.Find(key); kept && *kept != token)
      tokens_.Erase(key);
    tokens_.Insert(key, std::make_shared<const std::string>(token));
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
