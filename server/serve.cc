#include "server/serve.h"

#include <netdb.h>
#include <sys/socket.h>

#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/file.h"
#include "base/times.h"
#include "proto/transport.h"
#include "release/version.h"
#include "server/bundles/bundles.h"
#include "server/health.h"
#include "server/lifetime.h"
#include "server/log.h"
#include "server/rpc/certificate.h"
#include "server/rpc/rpc_server.h"
#include "server/web/dashboard.h"

namespace modcast {
namespace {

// gRPC does not say why it cannot listen, and is asked only once the data
// directory exists. So try the address first.
absl::Status CheckCanListen(const HostPort& address, absl::string_view flag) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(),
                      &hints, &found)) {
    return Invalid("cannot listen on ", address.ToString(), ": ",
                   gai_strerror(error));
  }
  const absl::Cleanup release = [&] { freeaddrinfo(found); };
  absl::Status status;
  for (const addrinfo* it = found; it != nullptr; it = it->ai_next) {
    const File probe(socket(it->ai_family, it->ai_socktype, 0), "a socket");
    const int yes = 1;
    setsockopt(probe.fd(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (bind(probe.fd(), it->ai_addr, it->ai_addrlen) == 0) {
      return absl::OkStatus();
    }
    const bool in_use = errno == EADDRINUSE;
    status = FileError("listen on", address.ToString());
    if (in_use) break;
  }
  return Invalid(status.message(), "; choose another address with ", flag);
}

absl::StatusOr<Listener> ListenerFor(absl::string_view flag,
                                     const std::string& address,
                                     int default_port,
                                     const ServeOptions& options) {
  Listener listener;
  ASSIGN_OR_RETURN(listener.address, HostPort::Parse(address, default_port));
  if (!options.tls_certificate.empty()) {
    ASSIGN_OR_RETURN(listener.certificate_chain,
                     ReadFile(options.tls_certificate));
    ASSIGN_OR_RETURN(listener.private_key, ReadFile(options.tls_key));
    RETURN_IF_ERROR(Annotate(
        CheckCertificate(listener.certificate_chain, listener.private_key),
        absl::StrCat("cannot use ", options.tls_certificate, " with ",
                     options.tls_key)));
  } else if (!listener.address.IsLoopback() && !options.plaintext) {
    return Invalid(listener.address.ToString(),
                   " is not loopback, so it needs TLS: give --tls-cert and "
                   "--tls-key, or --plaintext behind a proxy that has them");
  }
  ASSIGN_OR_RETURN(listener.proxies,
                   Annotate(TrustedProxies::Parse(options.trusted_proxies),
                            "--trusted-proxy"));
  RETURN_IF_ERROR(CheckCanListen(listener.address, flag));
  return listener;
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  PrepareSignals();
  PrepareGrpc();

  if (options.json_log) LogAsJson();

  ASSIGN_OR_RETURN(Listener listener, ListenerFor("--listen", options.listen,
                                                  kDefaultPort, options));
  std::optional<Listener> http;
  if (!options.http.empty()) {
    ASSIGN_OR_RETURN(
        http, ListenerFor("--http", options.http, kDefaultPort + 1, options));
  }
  ASSIGN_OR_RETURN(
      const absl::Duration host_timeout,
      Annotate(ParseLengthOfTime(options.host_timeout), "--host-timeout"));
  std::optional<absl::Duration> retention;
  if (!options.audit_retention.empty()) {
    ASSIGN_OR_RETURN(retention,
                     Annotate(ParseLengthOfTime(options.audit_retention),
                              "--audit-retention"));
  }
  absl::Duration drain_time;
  if (!options.drain_time.empty()) {
    ASSIGN_OR_RETURN(drain_time, Annotate(ParseLengthOfTime(options.drain_time),
                                          "--drain-time"));
  }
  ASSIGN_OR_RETURN(const Storage storage, OpenStorage(options.storage));
  const auto& [directory, lock, store] = storage;
  ASSIGN_OR_RETURN(
      const auto segments,
      SegmentCache::Open(directory / "bundles", options.bundle_cache_size));
  Bundles bundles(*store, *segments);
  Recorder recorder(*store, retention);
  Metrics metrics;
  const Services services{*store, bundles, recorder, metrics, host_timeout};
  const bool tls = !listener.certificate_chain.empty();

  ASSIGN_OR_RETURN(const auto server,
                   RpcServer::Start(listener, services, options.limits));
  Health health(*store);
  Dashboard dashboard(services, tls, [&] { return health.Check(); });
  std::unique_ptr<HttpServer> web;
  if (http) {
    ASSIGN_OR_RETURN(web, HttpServer::Start(*http, dashboard));
    http->address.port = web->port();
    LogInfo(absl::StrCat("dashboard at ", tls ? "https://" : "http://",
                         http->address.ToString()));
  }
  listener.address.port = server->port();
  LogInfo("listening on " + listener.address.ToString(),
          {{"tls", tls ? "on" : "off"},
           {"data", directory},
           {"version", kVersion}});
  RunUntilStopped(*server, health, drain_time, [] {});
  return absl::OkStatus();
}

}  // namespace modcast
