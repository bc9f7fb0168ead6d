#ifndef MODCAST_CLIENT_AGENT_AGENT_H_
#define MODCAST_CLIENT_AGENT_AGENT_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/lru_cache.h"
#include "base/threads.h"
#include "client/agent/channel_watches.h"
#include "client/agent/completer.h"
#include "client/agent/early_choices.h"
#include "client/agent/installer.h"
#include "client/agent/predictor.h"
#include "client/agent/prefetcher.h"
#include "client/agent/scope.h"
#include "client/audit/reporters.h"
#include "client/launch/inheritance.h"
#include "client/launch/message.h"

namespace modcast {

// Answers the requests of docs/formats.md for one cache. Each request carries
// its sender's environment, so the agent has no settings of its own.
// Thread-safe.
class Agent {
 public:
  // Is shown each request that has a token, before and after it is answered,
  // with that token's reporter, which lives as long as the agent.
  using Observer = std::function<void(const Message&, const Reporter&)>;

  // The cache's directories must exist.
  Agent(const fs::path& cache, Observer observer);

  absl::StatusOr<Message> Answer(const Message& request,
                                 Installer::Progress progress);

  // Whether it is fetching or flushing, or about to.
  bool busy() const { return installer_.busy() || completer_.busy(); }
  // Whether a process needs reporting on.
  bool has_processes() const { return reporters_.has_processes(); }
  // Whether it could exit.
  bool idle() const { return !busy() && !has_processes(); }

  // Sends the audit records that it can, within a short time. Those of the
  // sender of `request` are included, even if they are an earlier agent's.
  void SendRecords(const Message& request);

 private:
  static constexpr size_t kMaxScopes = 16;

  // A request, with its sender's settings.
  struct Call {
    bool Predicts() const {
      return settings.fetch == FetchMode::kAuto && !settings.offline;
    }

    std::optional<Inheritance> Inherited() const {
      if (!settings.inherit && !request.Has("worker")) return std::nullopt;
      return FindInheritance(environment, settings.channel);
    }

    const Message& request;
    Environment environment;
    const Settings& settings;
    // An error if there is no usable token, which not every request needs.
    absl::StatusOr<std::shared_ptr<Scope>> scope;
    Installer::Progress progress;
  };

  absl::StatusOr<Message> Connect(const Call& call);
  absl::StatusOr<Message> Expect(const Call& call);
  absl::StatusOr<Message> Resolve(const Call& call);
  absl::StatusOr<Message> Attach(const Call& call);
  absl::StatusOr<Message> Require(const Call& call);
  absl::StatusOr<Message> Report(const Call& call);
  absl::StatusOr<Message> Trim(const Call& call);

  // Whether the sender may be the one that started this agent.
  bool IsNew() const;

  // swap_requests.cc
  absl::StatusOr<Message> AwaitMove(const Call& call);
  absl::StatusOr<Message> PrepareSwap(const Call& call);

  // Picks the sender's release, and says so in `reply`.
  absl::StatusOr<ReleasePtr> Choose(const Call& call, Message& reply);
  absl::Status PutScriptsOnPath(const Call& call, const Release& release,
                                Message& reply);
  absl::StatusOr<std::shared_ptr<Scope>> ScopeFor(const Settings& settings);
  // It shares the connection of the first scope that has its token.
  Reporter& ReporterFor(const std::shared_ptr<Scope>& scope,
                        const Settings& settings);
  absl::StatusOr<std::shared_ptr<View>> ViewFor(const Digest& release,
                                                const Call& call);
  // Lays `groups` out. Returns whether anything came over the network.
  absl::StatusOr<bool> Install(const Call& call,
                               const std::shared_ptr<View>& view,
                               std::vector<size_t> groups);
  const absl::Time started_ = absl::Now();
  std::atomic<bool> has_chosen_ = false;
  const fs::path cache_;
  const CacheLayout layout_;
  const Observer observer_;
  Manifests manifests_{layout_};
  LruCache<std::pair<Digest, std::string>, Scope> scopes_{kMaxScopes};
  Reporters reporters_{layout_};
  EarlyChoices early_choices_;
  Views views_{layout_};
  ChannelWatches watches_;
  Installer installer_{layout_};
  Completer completer_{installer_, views_};
  Prefetcher prefetcher_{views_, completer_, watches_};
  Predictor predictor_{layout_, installer_};
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_AGENT_H_
