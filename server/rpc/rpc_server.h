#ifndef MODCAST_SERVER_RPC_RPC_SERVER_H_
#define MODCAST_SERVER_RPC_RPC_SERVER_H_

#include <memory>

#include "server/limits/limits.h"
#include "server/listen/listener.h"
#include "server/services/services.h"

namespace modcast {

// The gRPC services, with health and reflection. Destruction lets calls finish
// for a moment, and then cancels them. gRPC's threads stay, so the process must
// end without running static destructors.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      const Listener& listener, const Services& services, const Limits& limits);
  virtual ~RpcServer() = default;

  // Enforces the limits on time. Call it several times a second.
  virtual void Tend() = 0;
  // For new connections, if the listener has TLS.
  virtual absl::Status UseCertificate(const Certificate& certificate) = 0;
  // Sets what the health service says.
  virtual void SetServing(bool serving) = 0;
  // Gives Unavailable to new calls, and to the streams that have no end.
  virtual void Close() = 0;
  // Whether no call is in flight.
  virtual bool idle() const = 0;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_RPC_SERVER_H_
