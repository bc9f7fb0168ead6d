#ifndef MODCAST_PROTO_TRANSPORT_H_
#define MODCAST_PROTO_TRANSPORT_H_

// What client and server agree on, outside the messages.

#include <grpc/grpc.h>
#include <openssl/crypto.h>

#include <cstdlib>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"

namespace modcast {

inline constexpr char kAuthorizationHeader[] = "authorization";
// A binary header, since a host's name need not be ASCII.
inline constexpr char kHostHeader[] = "modcast-host-bin";
inline constexpr char kInspectHeader[] = "modcast-inspect";
// A trailer: the id of the yanked release that a call was refused for.
inline constexpr char kYankedTrailer[] = "modcast-yanked";
inline constexpr absl::string_view kBearerPrefix = "Bearer ";

// The most bytes of files, before compression, that a server sends on a guess.
inline constexpr uint64_t kMaxPreloadSize = 32 << 20;
// The server drops a client that pings more often than this.
inline constexpr int kMinPingIntervalMs = 5000;

// Sets what gRPC takes from the whole process. Call before any thread starts.
inline void PrepareGrpc() {
  // Its own log stays off stderr, unless the user asked for it.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  // Debian builds Abseil with this check, which takes one global lock each time
  // that any mutex is taken.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // The host's openssl.cnf is for the host's OpenSSL. It may ask for providers
  // that the one linked in lacks, or have it load some that do not fit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

// Otherwise gRPC shuts down with its last user, which can take 10 seconds.
inline void StartGrpcForGood() {
  [[maybe_unused]] static const bool started = (grpc_init(), true);
}

}  // namespace modcast

#endif  // MODCAST_PROTO_TRANSPORT_H_
