#ifndef MODCAST_SERVER_SERVE_H_
#define MODCAST_SERVER_SERVE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "server/limits/limits.h"
#include "server/storage/storage.h"

namespace modcast {

// The flags of modcast-server.
struct ServeOptions {
  StorageOptions storage;
  std::string listen;
  std::string http;             // Empty for no dashboard.
  std::string audit_retention;  // Empty to keep everything.
  std::string host_timeout = "90s";
  std::string drain_time;  // Empty if there is no balancer to wait for.
  std::vector<std::string> trusted_proxies;
  Limits limits;
  bool json_log = false;
  std::string tls_certificate;
  std::string tls_key;
  std::vector<std::string> tls_names;
  bool plaintext = false;
  uint64_t bundle_cache_size = uint64_t{10} << 30;
};

// Serves until SIGINT or SIGTERM. Call before any thread starts.
absl::Status Serve(const ServeOptions& options);

}  // namespace modcast

#endif  // MODCAST_SERVER_SERVE_H_
