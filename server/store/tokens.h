#ifndef MODCAST_SERVER_STORE_TOKENS_H_
#define MODCAST_SERVER_STORE_TOKENS_H_

#include <string>
#include <vector>

#include "server/sql/sql.h"
#include "server/store/audit_chain.h"
#include "server/store/identity.h"
#include "server/store/shared_reads.h"

namespace modcast {

// Who may call. Each change is in the audit log. Thread-safe.
class Tokens {
 public:
  explicit Tokens(sql::Database& database) : database_(database) {}

  // 256 random bits, as text.
  static std::string NewSecret();

  // AlreadyExists if a token that still works has the name.
  absl::Status Create(const Identity& token, absl::string_view secret,
                      const Author& author);

  // Creates the token "admin" if there is no token at all, or if `replace`, and
  // returns whether it did. `keep` gets the secret before the commit, so that
  // no crash can lose it.
  using SecretKeeper = absl::FunctionRef<absl::Status(const std::string&)>;
  absl::StatusOr<bool> ProvideAdmin(bool replace, SecretKeeper keep);

  absl::Status Revoke(const std::string& name, const Author& author);
  // By name.
  absl::StatusOr<std::vector<Identity>> List();

  // Goes by a read of the database from after `asked`. Unauthenticated unless a
  // token that still works has this secret.
  absl::StatusOr<Identity> Authenticate(absl::string_view secret,
                                        AskedAt asked = {});

 private:
  sql::Database& database_;
  SharedReads<std::vector<Identity>> by_hash_{database_};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_TOKENS_H_
