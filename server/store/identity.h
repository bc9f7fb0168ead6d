#ifndef MODCAST_SERVER_STORE_IDENTITY_H_
#define MODCAST_SERVER_STORE_IDENTITY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"

namespace modcast {

// What a call needs its token to allow.
enum class Permission : uint8_t { kRead, kPublish, kAudit, kSeeHosts, kAdmin };

// A token, without its secret.
struct Identity {
  // InvalidArgument unless this could be a token.
  absl::Status CheckWellFormed() const;

  // Unauthenticated if it is revoked, or has expired.
  absl::Status CheckWorks() const;

  // These give PermissionDenied, with what the token lacks.
  absl::Status Check(Permission permission) const;
  absl::Status CheckChannel(const std::string& channel) const;
  absl::Status CheckDistribution(const std::string& distribution) const;

  bool Has(Permission permission) const { return Check(permission).ok(); }

  std::string name;
  std::string role;
  std::vector<std::string> channels;       // Globs; none for all.
  std::vector<std::string> distributions;  // The same.
  absl::Time expires = absl::InfiniteFuture();
  absl::Time created;
  bool revoked = false;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_IDENTITY_H_
