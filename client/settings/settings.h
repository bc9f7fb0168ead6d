#ifndef MODCAST_CLIENT_SETTINGS_SETTINGS_H_
#define MODCAST_CLIENT_SETTINGS_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/host_port.h"
#include "release/digest.h"
#include "release/local_server.h"
#include "release/names.h"
#include "release/signature.h"

namespace modcast {

struct ServerAddress {
  HostPort address;
  bool tls = false;
};

// How to reach the server, as whom, and whose signatures to ask of it.
struct Access {
  // Callers share the server's answers only if this is equal.
  Digest Key() const;
  // The same without the trust, which the server knows nothing of.
  Digest KeyWithoutTrust() const;
  // The addresses, for messages.
  std::string Describe() const;

  std::vector<ServerAddress> servers;  // Tried in turn.
  std::string token;
  std::string ca_certificates;  // In PEM. Empty for the system's.
  Trust trust;                  // Empty if signatures are not checked.
};

enum class FetchMode : uint8_t { kAuto, kUsed, kAll };

// The user's settings (docs/reference/commands.md). A command-line flag takes
// effect as its environment variable, so that child processes see it too.
struct Settings {
  // Reads `environment`, then the user's config file, then the system's.
  // Relative paths in the environment start from `directory`.
  static absl::StatusOr<Settings> Load(const Environment& environment,
                                       const fs::path& directory);

  // What is wrong with `text`, as the value of the flag for `variable`.
  static absl::Status Check(absl::string_view variable, absl::string_view text);

  // Reads the token, certificate and trust files. Unauthenticated without a
  // token; PermissionDenied if the trust file is of no use.
  absl::StatusOr<Access> LoadAccess() const;

  Ref channel = Ref::Parse("main").value();
  std::vector<ServerAddress> servers = {{{"127.0.0.1", kDefaultPort}}};
  std::string token;
  fs::path token_file;
  bool uses_local_admin_token = false;
  fs::path ca_file;
  fs::path trust_file;
  fs::path cache_directory;  // Empty for the default.
  fs::path state_directory;  // The same.
  FetchMode fetch = FetchMode::kAuto;
  std::string host;
  std::string python;
  bool has_python = false;  // It is not the default.
  // Globs of the modules that a swap may patch, and may also run again.
  std::vector<std::string> patch;
  std::vector<std::string> reload;
  absl::Duration agent_idle = absl::Minutes(10);
  uint64_t cache_size = uint64_t{10} << 30;
  uint64_t spool_size = uint64_t{256} << 20;
  std::optional<bool> flush_at_exit;
  bool offline = false;
  bool inherit = true;
  bool automatic = false;
  bool trace = false;
  // The environment's paths, made absolute for children that change directory.
  Environment absolute_paths;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SETTINGS_SETTINGS_H_
