#ifndef MODCAST_CLIENT_AGENT_AGENT_H_
#define MODCAST_CLIENT_AGENT_AGENT_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "base/lru_cache.h"
#include "base/threads.h"
#include "client/audit/reporter.h"
#include "client/choose/channel_watches.h"
#include "client/choose/upstream.h"
#include "client/fetch/completer.h"
#include "client/fetch/installer.h"
#include "client/fetch/predictor.h"
#include "client/fetch/prefetcher.h"
#include "client/launch/inheritance.h"
#include "client/protocol/requests.h"

namespace modcast {

// Answers the requests of requests.h for one cache. Each request carries
// its sender's environment, so the agent has no settings of its own.
// Thread-safe.
class Agent {
 public:
  // Is shown each sender that has a token, before and after it is answered,
  // with that token's reporter, which lives as long as the agent.
  using SenderListener = std::function<void(const Sender&, const Reporter&)>;

  // The cache's directories must exist.
  Agent(const fs::path& cache, SenderListener listener);

  absl::StatusOr<Message> Answer(const Message& request,
                                 Installer::Progress progress);

  // Whether it is fetching or flushing, or about to.
  bool busy() const { return installer_.busy() || completer_.busy(); }
  // Whether a process needs reporting on.
  bool has_processes() const { return reporters_.has_processes(); }
  // Whether it could exit.
  bool idle() const { return !busy() && !has_processes(); }

  // Sends the audit records that it can, within a short time. Those of `sender`
  // are included, even if they are an earlier agent's.
  void SendRecords(const std::optional<Sender>& sender);

 private:
  static constexpr size_t kMaxUpstreams = 16;
  static constexpr size_t kMaxKeptTokens = 1024;

  // Who is asking, with their settings.
  struct Call {
    bool Predicts() const {
      return settings.fetch == FetchMode::kAuto && !settings.offline;
    }

    std::optional<Inheritance> Inherited(bool worker) const {
      if (!settings.inherit && !worker) return std::nullopt;
      return FindInheritance(sender.env, settings.channel);
    }

    Sender sender;
    const Settings& settings;
    // An error if there is no usable token, which not every request needs.
    absl::StatusOr<std::shared_ptr<Upstream>> upstream;
    Installer::Progress progress;
  };

  template <typename Request>
  using ReplyTo = absl::StatusOr<typename Request::Reply>;

  // Answers the one of `Requests` that `message` is.
  template <typename Request, typename... Requests>
  absl::StatusOr<Message> Dispatch(const Call& call, const Message& message);

  ReplyTo<ResolveRequest> On(const Call& call, const ResolveRequest& request);
  ReplyTo<ConnectRequest> On(const Call& call, const ConnectRequest& request);
  ReplyTo<ExitRequest> On(const Call& call, const ExitRequest& request);
  ReplyTo<GapRequest> On(const Call& call, const GapRequest& request);
  ReplyTo<TrimRequest> On(const Call& call, const TrimRequest& request);
  // In view_requests.cc.
  ReplyTo<AttachRequest> On(const Call& call, const AttachRequest& request);
  ReplyTo<RequireRequest> On(const Call& call, const RequireRequest& request);
  // In swap_requests.cc.
  ReplyTo<AwaitRequest> On(const Call& call, const AwaitRequest& request);
  ReplyTo<PrepareRequest> On(const Call& call, const PrepareRequest& request);

  // Whether the sender may be the one that started this agent.
  bool IsNew() const;

  // Picks the sender's release, and says so in `reply`.
  absl::StatusOr<Choice> Choose(const Call& call, const ResolveRequest& request,
                                ReleaseReply& reply);
  absl::StatusOr<std::shared_ptr<Upstream>> UpstreamFor(
      const Settings& settings);
  // It shares the connection of the first upstream that has its token.
  Reporter& ReporterFor(const std::shared_ptr<Upstream>& upstream,
                        const Settings& settings);
  static std::string TokenKey(const std::string& prefix,
                              const Settings& settings);
  absl::StatusOr<ViewSpec> SpecFor(const Digest& release,
                                   const Call& call) const;
  // Readies the view's Python to be started.
  absl::Status Configure(const Call& call, View& view,
                         VirtualEnv::Saving saving);
  absl::StatusOr<std::shared_ptr<View>> ViewFor(const Digest& release,
                                                const Call& call);
  // Lays `units` out. Returns whether anything came over the network.
  // The server learns from `cause` what programs import.
  absl::StatusOr<bool> Install(const Call& call,
                               const std::shared_ptr<View>& view,
                               std::vector<size_t> units,
                               const RequireRequest& cause = {});
  const absl::Time started_ = absl::Now();
  std::atomic<bool> has_chosen_ = false;
  const fs::path cache_;
  const CacheLayout layout_;
  const SenderListener listener_;
  Manifests manifests_{layout_};
  LruCache<std::pair<Digest, std::string>, Upstream> upstreams_{kMaxUpstreams};
  // By a view and a server: the token that it was last given as text, which is
  // never saved. It is for Pythons that start there with an emptied
  // environment.
  LruCache<std::string, const std::string> tokens_{kMaxKeptTokens};
  Reporters reporters_{layout_};
  Views views_{layout_};
  ChannelWatches watches_;
  Installer installer_{layout_};
  Completer completer_{installer_, views_};
  Prefetcher prefetcher_{views_, completer_, watches_};
  Predictor predictor_{layout_, installer_};
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_AGENT_AGENT_H_
