#ifndef MODCAST_CLIENT_CHOOSE_CHANNEL_WATCHES_H_
#define MODCAST_CLIENT_CHOOSE_CHANNEL_WATCHES_H_

#include <memory>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/choose/upstream.h"

namespace modcast {

// Lets any number of processes wait for a channel to move, over one stream for
// each upstream, channel and host name. Thread-safe.
//
// What a stream says is only a hint: whoever acts on it resolves the channel,
// so that every check on a release is made in one place.
class ChannelWatches {
 public:
  // Returns the channel's position as soon as that is not `seen`, or `seen`
  // after `timeout`. A position is "GENERATION:RELEASE". An outage is no
  // error, since the stream reconnects; the server's refusal is one.
  absl::StatusOr<std::string> Await(const std::shared_ptr<Upstream>& upstream,
                                    const Settings& settings,
                                    const std::string& seen,
                                    absl::Duration timeout)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  class Stream;
  using Key = std::tuple<Digest, std::string, std::string>;

  absl::Mutex mu_;
  // A stream's thread owns it. It ends at the next move or reconnection after
  // nobody has waited for a while.
  absl::flat_hash_map<Key, std::weak_ptr<Stream>> streams_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CHOOSE_CHANNEL_WATCHES_H_
