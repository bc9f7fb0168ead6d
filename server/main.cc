#include <malloc.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>

#include "base/text.h"
#include "base/threads.h"
#include "release/local_server.h"
#include "release/secrets.h"
#include "release/version.h"
#include "server/serve.h"

int main(int argc, char** argv) {
  modcast::ServeOptions options;
  options.listen = absl::StrCat("127.0.0.1:", modcast::kDefaultPort);

  CLI::App app("Keeps releases of Python code, and serves them to a fleet.",
               "modcast-server");
  app.set_version_flag("--version", [&] {
    return modcast::VersionText(app.count("--libraries") > 0);
  });
  app.add_flag("--libraries")
      ->description("With --version, list the libraries that are linked in")
      ->needs("--version");
  app.footer(
      "Example:\n  modcast-server --data /var/lib/modcast --listen "
      "0.0.0.0:7411 --tls-name modcast.example.org");
  app.add_option("--data", options.storage.data_directory,
                 "The database and admin.token go here "
                 "[$XDG_DATA_HOME/modcast]")
      ->type_name("DIR");
  app.add_option("--database", options.storage.database,
                 "Keep the store in PostgreSQL, which several servers can "
                 "share [SQLite, in DIR]")
      ->envname("MODCAST_DATABASE")
      ->type_name("URL");
  app.add_option(
         "--copy-from", options.storage.copy_from,
         "Copy this SQLite store into the database, verify the copy, and exit")
      ->type_name("PATH")
      ->needs("--database");
  app.add_option(
         "--listen", options.listen,
         "The address; port 0 takes a free one [" + options.listen + "]")
      ->type_name("HOST:PORT");
  app.add_option(
         "--http", options.http,
         "Serve the dashboard, /metrics, /healthz and /livez here [off]")
      ->type_name("HOST:PORT");
  CLI::Option* certificate =
      app.add_option("--tls-cert", options.tls_certificate,
                     "The certificate chain, in PEM, which is read again when "
                     "it changes [the server's own, in DIR/tls]")
          ->type_name("FILE");
  app.add_option("--tls-key", options.tls_key, "Its private key, in PEM")
      ->type_name("FILE")
      ->needs(certificate);
  certificate->needs("--tls-key");
  app.add_option("--tls-name", options.tls_names,
                 "One more name or address for the certificate that the server "
                 "makes when it is given none; can be repeated")
      ->type_name("NAME")
      ->excludes(certificate);
  app.add_flag("--plaintext", options.plaintext,
               "Serve without TLS on an address that is not loopback")
      ->excludes(certificate);
  app.add_option("--trusted-proxy", options.trusted_proxies,
                 "Take a caller's address from the x-forwarded-for of peers in "
                 "this network; can be repeated [none]")
      ->type_name("CIDR");
  app.add_option("--drain-time", options.drain_time,
                 "On SIGTERM, report ill health but keep answering for this "
                 "long, then give calls as long again [stop promptly]")
      ->type_name("TIME");
  app.add_option(
         "--max-calls-per-token", options.limits.calls_per_token,
         absl::StrCat("Calls and streams that a token may have in flight [",
                      options.limits.calls_per_token, "]"))
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->type_name("N");
  const auto size = CLI::AsSizeValue(/*kb_is_1000=*/true).description("");
  const auto memory =
      CLI::Range(int64_t{4} << 20, int64_t{1} << 50).description("");
  app.add_option("--send-buffer", options.limits.send_buffer,
                 "Messages on their way to readers may total this [128MiB]")
      ->transform(size)
      ->check(memory)
      ->type_name("SIZE");
  app.add_option("--connection-memory", options.limits.connection_memory,
                 "Memory for gRPC's connections, and requests that are still "
                 "arriving [4GiB]")
      ->transform(size)
      ->check(memory)
      ->type_name("SIZE");
  app.add_option("--bundle-cache-size", options.bundle_cache_size,
                 "Disk space for ready-made downloads [10GiB]")
      ->transform(size)
      ->type_name("SIZE");
  app.add_option("--audit-retention", options.audit_retention,
                 "Prune audit records older than this, such as 90d [keep all]")
      ->type_name("TIME");
  app.add_option("--host-timeout", options.host_timeout,
                 "A host that is silent for this long is taken to be gone [" +
                     options.host_timeout + "]")
      ->type_name("TIME");
  app.add_flag("--log-json", options.json_log, "Log one JSON object a line");
  app.add_flag("--reset-admin-token", options.storage.reset_admin_token,
               "Replace the admin token with a new one, then serve");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return absl::StrCat(
        "modcast-server: ",
        modcast::Printable(modcast::WithoutSecrets(error.what())),
        "; see 'modcast-server --help'\n");
  });
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  // Each arena keeps the large buffers that pass through it, and by default
  // there are eight for each core.
  mallopt(M_ARENA_MAX, static_cast<int>(modcast::UsableCores()));
  const absl::Status status = options.storage.copy_from.empty()
                                  ? modcast::Serve(options)
                                  : modcast::CopyStorage(options.storage);
  if (!status.ok()) {
    std::cerr << "modcast-server: " << modcast::Printable(status.message())
              << "\n";
  }
  std::_Exit(status.ok() ? 0 : 1);  // See RpcServer.
}
