#ifndef MODCAST_SERVER_LIMITS_LIMITS_H_
#define MODCAST_SERVER_LIMITS_LIMITS_H_

// What the server lets its callers take. docs/reference/limits.md states each
// of these.

#include <cstdint>

#include "absl/time/time.h"

namespace modcast {

// The limits that have flags.
struct Limits {
  int64_t calls_per_token = 500'000;
  // For messages on their way to readers.
  int64_t send_buffer = int64_t{128} << 20;
  // For gRPC's own buffers.
  int64_t connection_memory = int64_t{4} << 30;
};

inline constexpr int kMaxRequestSize = 4 << 20;
inline constexpr int64_t kMaxRequestBytesPerToken = int64_t{512} << 20;
// Calls whose token is yet to be looked up.
inline constexpr int64_t kMaxArrivedCalls = 50'000;
inline constexpr int kMaxHandlerThreads = 256;
// So that one token cannot take all of those threads.
inline constexpr int64_t kMaxHeavyCallsPerToken = kMaxHandlerThreads / 2;

// How long a reader may take over one page, or over one message while another
// stream waits for its room.
inline constexpr absl::Duration kStallTimeout = absl::Seconds(60);
// The same for a message, while none of those that wait has got a turn.
inline constexpr absl::Duration kStallTimeoutWhenFull = absl::Seconds(2);
// How long a new connection has to show a token, or to send an HTTP request.
inline constexpr absl::Duration kGreetingTimeout = absl::Seconds(10);
// Connections that have yet to show a token.
inline constexpr int kMaxNewConnections = 10'000;
// Files that gRPC's connections leave for the store and the dashboard.
inline constexpr int kReservedDescriptors = 2048;
inline constexpr absl::Duration kIdleConnectionTimeout = absl::Minutes(15);

inline constexpr int kMaxHttpRequestSize = 16 << 10;
inline constexpr int kMaxHttpConnections = 1000;
inline constexpr int kMaxHttpRequestsInHand = 256;

// For each metric whose labels callers choose.
inline constexpr int kMaxSeries = 1000;

}  // namespace modcast

#endif  // MODCAST_SERVER_LIMITS_LIMITS_H_
