#ifndef MODCAST_CLIENT_FETCH_PREFETCHER_H_
#define MODCAST_CLIENT_FETCH_PREFETCHER_H_

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "absl/synchronization/mutex.h"
#include "base/threads.h"
#include "client/audit/reporter.h"
#include "client/choose/channel_watches.h"
#include "client/fetch/completer.h"
#include "client/fetch/views.h"

namespace modcast {

// While a process that follows a channel runs, fetches each release that the
// channel moves to, and tells the server. That is what `promote --wait` waits
// for. Thread-safe.
class Prefetcher {
 public:
  struct Interest {
    std::shared_ptr<Upstream> upstream;
    Reporter* reporter;
    Settings settings;
    ViewSpec spec;
  };

  Prefetcher(Views& views, Completer& completer, ChannelWatches& watches)
      : views_(views), completer_(completer), watches_(watches) {}

  // Is told of each process. One that ends at once costs no call to the server.
  void Add(Interest interest) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  using Key =
      std::tuple<const Reporter*, std::string, std::string>;  // Host, channel.
  struct Entry {
    Interest interest;  // The latest process's.
    absl::Time added;
  };

  void Follow(const Key& key) ABSL_LOCKS_EXCLUDED(mu_);
  // Returns the channel's position, which is `seen` if it has not moved.
  absl::StatusOr<std::string> Step(const Interest& interest,
                                   const std::string& seen);

  Views& views_;
  Completer& completer_;
  ChannelWatches& watches_;
  absl::Mutex mu_;
  std::map<Key, Entry> entries_ ABSL_GUARDED_BY(mu_);
  ThreadGroup threads_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_PREFETCHER_H_
