#ifndef MODCAST_SERVER_RPC_RPC_SERVER_H_
#define MODCAST_SERVER_RPC_RPC_SERVER_H_

#include <memory>
#include <string>

#include "base/host_port.h"
#include "server/bundles/bundles.h"
#include "server/store/store.h"

namespace modcast {

struct RpcServerOptions {
  HostPort address;  // Port 0 takes any free port.
  // In PEM. Without them the server speaks plain text.
  std::string certificate_chain;
  std::string private_key;
};

// The gRPC services, with health and reflection. Destruction lets calls finish
// for a moment, and then cancels them.
class RpcServer {
 public:
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(
      const RpcServerOptions& options, Store& store, Bundles& bundles);
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_RPC_SERVER_H_
