#ifndef MODCAST_PROTO_TRANSPORT_H_
#define MODCAST_PROTO_TRANSPORT_H_

// What client and server agree on, outside the messages.

#include <cstdlib>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "base/environment.h"

namespace modcast {

inline constexpr int kDefaultPort = 7411;

inline constexpr char kAuthorizationHeader[] = "authorization";
// A binary header, since a host's name need not be ASCII.
inline constexpr char kHostHeader[] = "modcast-host-bin";
inline constexpr char kInspectHeader[] = "modcast-inspect";
inline constexpr absl::string_view kBearerPrefix = "Bearer ";

inline constexpr size_t kMaxHostNameSize = 255;
// The most bytes in one text field of an audit record.
inline constexpr size_t kMaxRecordTextSize = 2048;

// The most bytes of files, before compression, that a server sends on a guess.
inline constexpr uint64_t kMaxOfferSize = 32 << 20;
// The server drops a client that pings more often than this.
inline constexpr int kMinPingIntervalMs = 5000;

// A client with no settings finds the local server's admin token in this file,
// in the default data directory.
inline constexpr char kAdminTokenFile[] = "admin.token";

inline std::optional<std::filesystem::path> DefaultDataDirectory(
    const Environment& environment) {
  const auto base = XdgDirectory(environment, "XDG_DATA_HOME", ".local/share");
  return base ? std::optional(*base / "modcast") : std::nullopt;
}

// Sets what gRPC takes from the whole process. Call before any thread starts.
inline void PrepareGrpc() {
  // Its own log stays off stderr, unless the user asked for it.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  // Debian builds Abseil with this check, which takes one global lock each time
  // that any mutex is taken.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace modcast

#endif  // MODCAST_PROTO_TRANSPORT_H_
