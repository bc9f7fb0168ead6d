#ifndef MODCAST_SERVER_HEALTH_METRICS_H_
#define MODCAST_SERVER_HEALTH_METRICS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/store/store.h"

namespace modcast {

// What the server counts, for Prometheus. Thread-safe.
class Metrics {
 public:
  void CountCall(absl::string_view method, absl::StatusCode code,
                 absl::Duration time) ABSL_LOCKS_EXCLUDED(mu_);
  void CountSent(uint64_t bytes) { sent_bytes_ += bytes; }
  void CountStalled(int streams) { stalled_streams_ += streams; }
  void SetCertificateExpiry(absl::Time time) {
    certificate_expiry_ = absl::ToUnixSeconds(time);
  }

  // The text format, with gauges of the store and the fleet as they are now.
  absl::StatusOr<std::string> Render(Store& store,
                                     absl::Duration host_timeout) const
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  static constexpr auto kBucketSeconds =
      std::to_array<double>({0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10});

  struct Calls {
    std::map<absl::StatusCode, int64_t> by_code;
    std::array<int64_t, kBucketSeconds.size()> within{};
    int64_t count = 0;
    double seconds = 0;
  };

  std::atomic<uint64_t> sent_bytes_ = 0;
  std::atomic<uint64_t> stalled_streams_ = 0;
  std::atomic<int64_t> certificate_expiry_ = 0;  // 0 without TLS.
  mutable absl::Mutex mu_;
  std::map<std::string, Calls, std::less<>> calls_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_HEALTH_METRICS_H_
