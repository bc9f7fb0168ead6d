#include "server/store/tokens.h"

#include <openssl/rand.h>

#include <cstdlib>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/times.h"
#include "release/secrets.h"
#include "server/store/audit_chain.h"
#include "server/store/values.h"

namespace modcast {
namespace {

std::string Describe(const Identity& token) {
  std::string text =
      absl::StrCat("created ", token.name, ", role ", token.role);
  if (!token.channels.empty())
    absl::StrAppend(&text, ", channels ", absl::StrJoin(token.channels, " "));
  if (!token.distributions.empty()) {
    absl::StrAppend(&text, ", distributions ",
                    absl::StrJoin(token.distributions, " "));
  }
  if (token.expires != absl::InfiniteFuture())
    absl::StrAppend(&text, ", until ", FormatUtc(token.expires));
  return text;
}

absl::Status RecordChange(sql::Transaction& txn, const Author& author,
                          std::string detail) {
  NewRecord entry{.record = author.record};
  entry.record.kind = "token";
  entry.record.detail = std::move(detail);
  ASSIGN_OR_RETURN(AuditChain chain, author.OpenChain(txn));
  return chain.AppendAndClose(std::move(entry));
}

absl::Status InsertToken(sql::Transaction& txn, const Identity& token,
                         absl::string_view secret, const Author& author,
                         bool replace) {
  RETURN_IF_ERROR(token.CheckWellFormed());
  const absl::Time now = absl::Now();
  if (token.expires <= now)
    return Invalid("the token would have expired already");
  RETURN_IF_ERROR(RecordChange(txn, author, Describe(token)));
  ASSIGN_OR_RETURN(
      const auto working,
      txn.QueryInteger("SELECT 1 FROM tokens WHERE name = $1 AND revoked = 0"
                       " AND (expires_at IS NULL OR expires_at > $2)",
                       {token.name, Column(now)}));
  if (working && !replace) {
    return absl::AlreadyExistsError("there is a token '" + token.name +
                                    "'; revoke it, or choose another name");
  }
  // What an earlier token of this name uploaded is not this one's to claim.
  RETURN_IF_ERROR(
      txn.Execute("DELETE FROM leases WHERE token = $1", {token.name}));
  RETURN_IF_ERROR(
      txn.Execute("DELETE FROM tokens WHERE name = $1", {token.name}));
  return txn.Execute(
      "INSERT INTO tokens (name, secret_hash, role, channels, distributions,"
      " created_at, expires_at, revoked)"
      " VALUES ($1, $2, $3, $4, $5, $6, $7, 0)",
      {token.name, Column(Digest::Of(secret)), token.role,
       absl::StrJoin(token.channels, " "),
       absl::StrJoin(token.distributions, " "), Column(now),
       token.expires == absl::InfiniteFuture() ? sql::Value()
                                               : Column(token.expires)});
}

std::string TokensQuery(absl::string_view clauses) {
  return absl::StrCat(
      "SELECT name, role, channels, distributions, expires_at, created_at,"
      " revoked FROM tokens ",
      clauses);
}

Identity ReadToken(const sql::Row& row) {
  return {.name = row.String(0),
          .role = row.String(1),
          .channels = absl::StrSplit(row.Bytes(2), ' ', absl::SkipEmpty()),
          .distributions = absl::StrSplit(row.Bytes(3), ' ', absl::SkipEmpty()),
          .expires = row.IsNull(4) ? absl::InfiniteFuture() : TimeAt(row, 4),
          .created = TimeAt(row, 5),
          .revoked = row.Integer(6) != 0};
}

}  // namespace

std::string Tokens::NewSecret() {
  std::string random(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()),
                 static_cast<int>(random.size())) != 1) {
    std::abort();
  }
  return kTokenPrefix + absl::BytesToHexString(random);
}

absl::Status Tokens::Create(const Identity& token, absl::string_view secret,
                            const Author& author) {
  return database_.Write([&](sql::Transaction& txn) {
    return InsertToken(txn, token, secret, author, /*replace=*/false);
  });
}

absl::StatusOr<bool> Tokens::ProvideAdmin(bool replace, SecretKeeper keep) {
  const std::string secret = NewSecret();
  bool created = false;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    // Its lock lets only one of several servers find no token.
    RETURN_IF_ERROR(AuditChain::Open(txn).status());
    ASSIGN_OR_RETURN(const auto any,
                     txn.QueryInteger("SELECT 1 FROM tokens LIMIT 1", {}));
    created = replace || !any;
    if (!created) return absl::OkStatus();
    RETURN_IF_ERROR(keep(secret));
    return InsertToken(txn, {.name = "admin", .role = "admin"}, secret, {},
                       /*replace=*/true);
  }));
  return created;
}

absl::Status Tokens::Revoke(const std::string& name, const Author& author) {
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(RecordChange(txn, author, "revoked " + name));
    ASSIGN_OR_RETURN(
        const auto found,
        txn.QueryInteger(
            "UPDATE tokens SET revoked = 1 WHERE name = $1 RETURNING 1",
            {name}));
    // The name is not repeated, since it may be a secret given by mistake.
    return found ? absl::OkStatus()
                 : NotFound("no token has that name; see 'modcast token list'");
  });
}

absl::StatusOr<std::vector<Identity>> Tokens::List() {
  return database_.Select<Identity>(TokensQuery("ORDER BY name"), {},
                                    ReadToken);
}

absl::StatusOr<Identity> Tokens::Authenticate(absl::string_view secret,
                                              AskedAt asked) {
  const Digest hash = Digest::Of(secret);
  const auto read = [&] {
    return database_.Select<Identity>(TokensQuery("WHERE secret_hash = $1"),
                                      {Column(hash)}, ReadToken);
  };
  ASSIGN_OR_RETURN(auto found, by_hash_.Get(hash.bytes(), asked, read));
  if (found.empty()) return Unauthenticated("the token is not known");
  RETURN_IF_ERROR(found[0].CheckWorks());
  return std::move(found[0]);
}

}  // namespace modcast
