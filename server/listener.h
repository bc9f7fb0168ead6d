#ifndef MODCAST_SERVER_LISTENER_H_
#define MODCAST_SERVER_LISTENER_H_

#include <string>

#include "base/host_port.h"
#include "base/trusted_proxies.h"

namespace modcast {

// Where and how a server listens.
struct Listener {
  HostPort address;  // Port 0 takes any free port.
  // In PEM. Without them the server speaks plain text.
  std::string certificate_chain;
  std::string private_key;
  TrustedProxies proxies;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_LISTENER_H_
