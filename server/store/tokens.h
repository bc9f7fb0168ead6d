#ifndef MODCAST_SERVER_STORE_TOKENS_H_
#define MODCAST_SERVER_STORE_TOKENS_H_

#include <string>

#include "server/store/sql.h"

namespace modcast {

// The token that a call came with.
struct Identity {
  std::string name;
  std::string role;
};

// Who may call. Thread-safe.
class Tokens {
 public:
  explicit Tokens(sql::Database& database) : database_(database) {}

  // 256 random bits, as text.
  static std::string NewSecret();

  absl::StatusOr<bool> HasAdmin();
  // Creates the token named "admin", or gives it a new secret.
  absl::Status SetAdminSecret(absl::string_view secret);

  // Reads the database each time. Unauthenticated if no token has this secret.
  absl::StatusOr<Identity> Authenticate(absl::string_view secret);

 private:
  sql::Database& database_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_TOKENS_H_
