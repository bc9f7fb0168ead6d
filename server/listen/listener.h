#ifndef MODCAST_SERVER_LISTEN_LISTENER_H_
#define MODCAST_SERVER_LISTEN_LISTENER_H_

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "server/limits/limits.h"
#include "server/net/server_sockets.h"
#include "server/net/socket_deadlines.h"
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

// Accepts connections in gRPC's stead, which would keep any number of them for
// any time, token or not. Thread-safe.
class Acceptor {
 public:
  explicit Acceptor(const Listener& listener) : listener_(listener) {}
  ~Acceptor() { Stop(); }

  // `adopt` is given each new socket, and owns it.
  absl::Status Start(std::function<void(int)> adopt);
  void Stop();

  // Lets the connection from `peer` stay.
  void Welcome(const std::string& peer) { strangers_.Clear(peer); }
  // Ends those that were not welcomed in time.
  void Tend() { strangers_.EndOverdue(); }

 private:
  void Accept(const File& listening, const std::function<void(int)>& adopt);

  const Listener& listener_;
  SocketDeadlines strangers_{kMaxNewConnections};
  // These belong to the thread.
  int descriptors_ = 0;  // The most that the process may have.
  absl::Time last_complaint_ = absl::InfinitePast();

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_LISTEN_LISTENER_H_
