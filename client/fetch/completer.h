#ifndef MODCAST_CLIENT_FETCH_COMPLETER_H_
#define MODCAST_CLIENT_FETCH_COMPLETER_H_

#include <deque>
#include <memory>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/backoff.h"
#include "client/fetch/installer.h"
#include "client/fetch/views.h"

namespace modcast {

// Once demand is quiet, fills in the views that are in use, so that late
// imports survive an outage, flushes them to disk, and trims the cache.
// Thread-safe.
class Completer {
 public:
  // How much of a view is fetched without anyone asking, smallest units first.
  static constexpr uint64_t kBudget = uint64_t{1} << 30;

  Completer(Installer& installer, Views& views);
  ~Completer();

  // Without `upstream`, the view is only flushed. After an outage the work goes
  // on. Any other failure drops the view from the queue, until it is next
  // added.
  void Add(std::shared_ptr<View> view, std::shared_ptr<Upstream> upstream)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Fetches now, and waits. The flush is left for later.
  absl::Status Complete(const std::shared_ptr<View>& view,
                        const std::shared_ptr<Upstream>& upstream);
  // Holds the work back for a moment, because a process is waiting for a fetch.
  void NoteDemand() ABSL_LOCKS_EXCLUDED(mu_);

  // Waiting for an outage to end does not count.
  bool busy() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  struct Item {
    std::shared_ptr<View> view;
    std::shared_ptr<Upstream> upstream;
  };

  void Loop() ABSL_LOCKS_EXCLUDED(mu_);
  void WorkOnFirst() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Puts `item` last in `items`, unless its view is there.
  static void Append(Item item, std::deque<Item>& items);
  // These do a bounded amount of work, and return whether there may be more.
  absl::StatusOr<bool> FetchSome(const Item& item);
  absl::StatusOr<bool> Step(const Item& item);

  Installer& installer_;
  Views& views_;
  mutable absl::Mutex mu_;
  absl::CondVar changed_;
  std::deque<Item> queue_ ABSL_GUARDED_BY(mu_);  // The newest is first.
  bool working_ ABSL_GUARDED_BY(mu_) = false;
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  absl::Time quiet_at_ ABSL_GUARDED_BY(mu_);
  // What an outage has cut short, and when that is next tried.
  std::deque<Item> postponed_ ABSL_GUARDED_BY(mu_);
  absl::Time retry_at_ ABSL_GUARDED_BY(mu_) = absl::InfiniteFuture();
  Backoff backoff_ ABSL_GUARDED_BY(mu_) = OutageBackoff();
  std::jthread thread_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_COMPLETER_H_
