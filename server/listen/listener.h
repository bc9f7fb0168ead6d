#ifndef MODCAST_SERVER_LISTEN_LISTENER_H_
#define MODCAST_SERVER_LISTEN_LISTENER_H_

#include <optional>

#include "server/net/server_sockets.h"
#include "server/net/trusted_proxies.h"
#include "server/tls/certificate.h"

namespace modcast {

// Where and how a server listens. It must outlive that server.
struct Listener {
  ServerSockets sockets;
  TrustedProxies proxies;
  // The one to start with. Without it the server speaks plain text.
  std::optional<Certificate> certificate;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_LISTEN_LISTENER_H_
