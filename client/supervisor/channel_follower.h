#ifndef MODCAST_CLIENT_SUPERVISOR_CHANNEL_FOLLOWER_H_
#define MODCAST_CLIENT_SUPERVISOR_CHANNEL_FOLLOWER_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "client/launch/local_context.h"
#include "client/supervisor/update.h"

namespace modcast {

// Works out how to start a command again, each time its channel moves.
// Thread-safe.
class ChannelFollower {
 public:
  ChannelFollower(LocalContext context, const Launch& running, OnUpdate mode);

  // Follows the channel, and calls `on_update` when there is one to take. It
  // says on stderr what goes wrong meanwhile, and keeps trying.
  [[noreturn]] void Follow(const std::function<void()>& on_update);

  // The newest move since the last call. Its release is on this host, whole.
  std::optional<Update> Take() ABSL_LOCKS_EXCLUDED(mu_);

  // Has releases fetched for the kind of Python that sent this.
  void NotePython(const Message& request) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  // Blocks until the channel is somewhere else than `position`.
  absl::StatusOr<std::string> AwaitMove(const std::string& position) const;
  // Fetches what the channel names now.
  absl::StatusOr<Launch> Fetch() ABSL_LOCKS_EXCLUDED(mu_);

  LocalContext context_;
  const Launch first_;
  const OnUpdate mode_;
  absl::Mutex mu_;
  absl::StatusOr<Target> target_ ABSL_GUARDED_BY(mu_);
  std::optional<std::string> python_ ABSL_GUARDED_BY(mu_);
  std::optional<Update> update_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_CHANNEL_FOLLOWER_H_
