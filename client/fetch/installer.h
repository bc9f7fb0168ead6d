#ifndef MODCAST_CLIENT_FETCH_INSTALLER_H_
#define MODCAST_CLIENT_FETCH_INSTALLER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "base/threads.h"
#include "client/cache/view.h"
#include "client/choose/upstream.h"
#include "client/fetch/install_job.h"

namespace modcast {

// Lays units out in views. Each is fetched once, however many ask for it.
// Thread-safe.
class Installer {
 public:
  struct Order {
    std::shared_ptr<View> view;
    std::vector<size_t> units;
    // Where to get what the host lacks, or why that cannot be done.
    absl::StatusOr<std::shared_ptr<Upstream>> upstream;
    // Runs at idle priority, until someone else asks for one of the units.
    bool background = false;
  };

  // The work that an order is waiting for.
  struct Pending {
    Order order;
    std::vector<std::shared_ptr<InstallJob>> jobs;
    bool started_any = false;  // False if all were there or under way.
  };

  // Is told the bytes done and the total, several times a second.
  using Progress = absl::FunctionRef<void(uint64_t, uint64_t)>;

  explicit Installer(CacheLayout layout) : layout_(std::move(layout)) {}

  // Starts on the units that are neither there nor under way, in order.
  absl::StatusOr<Pending> Start(Order order) ABSL_LOCKS_EXCLUDED(mu_);
  // Returns whether anything came over the network.
  absl::StatusOr<bool> Wait(const Pending& pending, Progress progress);

  bool busy() const { return lanes_.running() > 0; }

 private:
  void Launch(const Order& order,
              absl::Span<const std::shared_ptr<InstallJob>> jobs);

  const CacheLayout layout_;
  absl::Mutex mu_;
  // The jobs under way, by marker.
  absl::flat_hash_map<std::string, std::shared_ptr<InstallJob>> jobs_
      ABSL_GUARDED_BY(mu_);
  ThreadGroup lanes_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_FETCH_INSTALLER_H_
