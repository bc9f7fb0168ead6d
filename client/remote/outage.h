#ifndef MODCAST_CLIENT_REMOTE_OUTAGE_H_
#define MODCAST_CLIENT_REMOTE_OUTAGE_H_

#include <grpcpp/support/status.h>

#include <optional>
#include <string>

namespace modcast {

// Why one try at a call got no answer from a server.
struct Outage {
  enum class Kind {
    // No server is at the address, as far as can be told. None got the call.
    kAbsent,
    // Time ran out.
    kSilent,
    // The call was cut, or a server or its balancer cannot take it just now.
    kPassing,
  };

  Kind kind;
  std::string reason;  // A few words, for the user.
};

// Nothing if `status` is a server's answer. `connected` is false if the try
// ended because no connection could be made.
std::optional<Outage> AsOutage(const grpc::Status& status, bool connected);

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_OUTAGE_H_
