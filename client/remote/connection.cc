#include "client/remote/connection.h"

#include <arpa/inet.h>
#include <grpcpp/grpcpp.h>

#include "proto/transport.h"
#include "release/limits.h"

namespace modcast {
namespace {

// gRPC's resolver takes a while even to see that an address needs no lookup.
std::string TargetOf(const HostPort& address) {
  in_addr ignored;
  const bool is_ipv4 = inet_pton(AF_INET, address.host.c_str(), &ignored) == 1;
  return (is_ipv4 ? "ipv4:" : "dns:///") + address.ToString();
}

}  // namespace

std::shared_ptr<Connection> NewConnection(const Access& access,
                                          size_t address) {
  constexpr int kConnectTimeoutMs = 5000;
  constexpr int kPingTimeoutMs = 10'000;
  StartGrpcForGood();
  grpc::ChannelArguments arguments;
  // A channel shares no socket, and so no back-off, with those before it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // An agent serves many processes; no one's proxy variables speak for all.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Despite its name, this is how long a connection may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // Transfers have no deadline. Pings notice a server that hangs.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kMinPingIntervalMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Without probing the connection's window stays at 64 kB, whatever the
  // streams' windows are.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 1);
  arguments.SetMaxReceiveMessageSize(kMaxEncodingSize + kChunkSize);

  const ServerAddress& server = access.servers[address];
  const auto channel = grpc::CreateCustomChannel(
      TargetOf(server.address),
      server.tls
          ? grpc::SslCredentials({.pem_root_certs = access.ca_certificates})
          : grpc::InsecureChannelCredentials(),
      arguments);
  const std::shared_ptr<grpc::ChannelInterface> shared = channel;
  return std::shared_ptr<Connection>(
      new Connection{address, channel, {shared, shared, shared, shared}});
}

}  // namespace modcast
