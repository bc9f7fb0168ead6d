#ifndef MODCAST_SERVER_RPC_RPC_SERVER_H_
#define MODCAST_SERVER_RPC_RPC_SERVER_H_

#include <memory>

#include "server/listener.h"
#include "server/services.h"

namespace modcast {

// The gRPC services, with health and reflection. Destruction lets calls finish
// for a moment, and then cancels them.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      const Listener& options, const Services& services);
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_RPC_SERVER_H_
