#include "server/serve.h"

#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/times.h"
#include "proto/transport.h"
#include "release/local_server.h"
#include "release/version.h"
#include "server/bundles/bundles.h"
#include "server/health/health.h"
#include "server/lifetime.h"
#include "server/log/log.h"
#include "server/rpc/rpc_server.h"
#include "server/tls/certificate.h"
#include "server/tls/own_certificate.h"
#include "server/web/dashboard.h"

namespace modcast {
namespace {

absl::StatusOr<Listener> ListenerFor(absl::string_view flag,
                                     const std::string& text, int default_port,
                                     const ServeOptions& options) {
  ASSIGN_OR_RETURN(const HostPort address, HostPort::Parse(text, default_port));
  ASSIGN_OR_RETURN(TrustedProxies proxies,
                   Annotate(TrustedProxies::Parse(options.trusted_proxies),
                            "--trusted-proxy"));
  absl::StatusOr<ServerSockets> sockets = ServerSockets::Bind(address);
  if (!sockets.ok())
    return Invalid(sockets.status().message(), "; choose another address with ",
                   flag);
  return Listener{*std::move(sockets), std::move(proxies)};
}

bool NeedsTls(const Listener& listener, const ServeOptions& options) {
  return !options.tls_certificate.empty() ||
         (!listener.sockets.address().IsLoopback() && !options.plaintext);
}

absl::StatusOr<Certificate> ReadGivenCertificate(const ServeOptions& options) {
  ASSIGN_OR_RETURN(const std::string chain, ReadFile(options.tls_certificate));
  ASSIGN_OR_RETURN(const std::string key, ReadFile(options.tls_key));
  return Annotate(Certificate::Parse(chain, key),
                  absl::StrCat("cannot use ", options.tls_certificate, " with ",
                               options.tls_key));
}

// What the server's own certificate must name, besides this machine.
absl::StatusOr<std::vector<std::string>> TlsHosts(
    const std::vector<Listener*>& secure, const ServeOptions& options) {
  std::vector<std::string> hosts;
  for (const std::string& name : options.tls_names) {
    if (secure.empty()) {
      return Invalid(
          "--tls-name has no use, since nothing listens with TLS; --listen on "
          "an address that is not loopback, without --plaintext");
    }
    const std::optional<IpAddress> address = IpAddress::Parse(name);
    ASSIGN_OR_RETURN(const HostPort parsed,
                     address
                         ? HostPort{address->ToString()}
                         : Annotate(HostPort::Parse(name, 0), "--tls-name"));
    hosts.push_back(parsed.host);
  }
  for (const Listener* listener : secure)
    hosts.push_back(listener->sockets.address().host);
  return hosts;
}

absl::StatusOr<CertificateKeeper> KeepOwnCertificate(
    const fs::path& directory, const std::vector<std::string>& hosts) {
  const std::vector<std::string> names = NamesOfThisServer(hosts);
  ASSIGN_OR_RETURN(CertificateKeeper keeper, CertificateKeeper::Open([=] {
                     return ProvideOwnCertificate(directory, names);
                   }));
  LogInfo(absl::StrCat("to trust this server, copy ",
                       (directory / kAuthorityFile).string(),
                       " to each client, and set MODCAST_CA_FILE to it"),
          {{"names", absl::StrJoin(names, ",")}});
  return keeper;
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  PrepareSignals();
  PrepareGrpc();

  if (options.json_log) LogAsJson();

  // All that can be wrong with the flags is found before anything is written.
  ASSIGN_OR_RETURN(Listener listener, ListenerFor("--listen", options.listen,
                                                  kDefaultPort, options));
  std::optional<Listener> http;
  if (!options.http.empty()) {
    ASSIGN_OR_RETURN(
        http, ListenerFor("--http", options.http, kDefaultPort + 1, options));
  }
  std::vector<Listener*> secure;
  if (NeedsTls(listener, options)) secure.push_back(&listener);
  if (http && NeedsTls(*http, options)) secure.push_back(&*http);
  ASSIGN_OR_RETURN(const auto tls_hosts, TlsHosts(secure, options));
  std::optional<CertificateKeeper> keeper;
  if (!options.tls_certificate.empty()) {
    ASSIGN_OR_RETURN(keeper, CertificateKeeper::Open([&] {
                       return ReadGivenCertificate(options);
                     }));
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
  AuditWriter audit_writer(*store, retention);
  Metrics metrics;
  const Services services{*store, bundles, audit_writer, metrics, host_timeout};
  if (!keeper && !secure.empty()) {
    ASSIGN_OR_RETURN(keeper, KeepOwnCertificate(directory / "tls", tls_hosts));
  }
  for (Listener* each : secure) each->certificate = keeper->current();
  if (keeper) metrics.SetCertificateExpiry(keeper->current().expires());

  ASSIGN_OR_RETURN(const auto server,
                   RpcServer::Start(listener, services, options.limits));
  Health health(*store);
  Dashboard dashboard(services, http && http->certificate,
                      [&] { return health.Check(); });
  std::unique_ptr<HttpServer> web;
  if (http) {
    ASSIGN_OR_RETURN(web, HttpServer::Start(*http, dashboard));
    LogInfo(absl::StrCat("dashboard at ",
                         http->certificate ? "https://" : "http://",
                         http->sockets.address().ToString()));
  }
  LogInfo(
      "listening on " + listener.sockets.address().ToString(),
      {{"tls", listener.certificate ? "on" : "off"},
       {"data", directory},
       {"store", options.storage.database.empty() ? "sqlite" : "postgresql"},
       {"version", kVersion}});
  const auto use_certificate = [&](const Certificate& next) -> absl::Status {
    if (http && http->certificate) RETURN_IF_ERROR(web->UseCertificate(next));
    if (listener.certificate) RETURN_IF_ERROR(server->UseCertificate(next));
    metrics.SetCertificateExpiry(next.expires());
    return absl::OkStatus();
  };
  RunUntilStopped(*server, health, drain_time, [&] {
    if (web) web->Tend();
    if (keeper) keeper->Refresh(use_certificate);
  });
  return absl::OkStatus();
}

}  // namespace modcast
