#include "server/postgres/postgres_connect.h"

#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace modcast::sql {
namespace {

// libpq's own complaints quote the URL. And it takes a password with a bare
// "@" or "/" for a host, port or database, which later errors would name.
bool IsWellFormed(const Libpq& pq, const std::string& url) {
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) {
    return false;
  }
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      pq.PQconninfoParse(url.c_str(), nullptr), pq.PQconninfoFree);
  if (!options) return false;
  for (const PQconninfoOption* it = options.get(); it->keyword; ++it) {
    const absl::string_view name = it->keyword;
    if (it->val != nullptr && absl::StrContains(it->val, '@') &&
        (name == "host" || name == "port" || name == "dbname")) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::string FailureOf(const Libpq& pq, const PGconn* connection) {
  std::vector<absl::string_view> lines;
  for (const absl::string_view line :
       absl::StrSplit(pq.PQerrorMessage(connection), '\n', absl::SkipEmpty())) {
    if (line[0] != '\t') lines.push_back(line);  // Those are hints.
  }
  return absl::StrJoin(lines, "; ");
}

absl::StatusOr<LibpqHandle> ConnectToPrimary(const Libpq& pq,
                                             const std::string& url) {
  if (!IsWellFormed(pq, url)) {
    return Invalid(
        "--database is not a URL like postgresql://USER@HOST:PORT/DATABASE "
        "with libpq's parameters; percent-encode any @ / ? or % in a password");
  }
  // The URL overrides what comes before it, but not what comes after.
  const std::pair<const char*, const char*> parameters[] = {
      {"fallback_application_name", "modcast-server"},
      {"connect_timeout", "3"},
      {"keepalives_idle", "10"},
      {"keepalives_interval", "5"},
      {"tcp_user_timeout", "30000"},
      {"dbname", url.c_str()},
      {"target_session_attrs", "read-write"},
      {"client_encoding", "UTF8"},
      {nullptr, nullptr}};
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : parameters) {
    names.push_back(name);
    values.push_back(value);
  }
  LibpqHandle connection(
      pq.PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1),
      pq.PQfinish);
  if (pq.PQstatus(connection.get()) != CONNECTION_OK) {
    return Unavailable("cannot connect to the database: " +
                       FailureOf(pq, connection.get()));
  }
  const absl::string_view encoding = absl::NullSafeStringView(
      pq.PQparameterStatus(connection.get(), "server_encoding"));
  if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    return FailedPrecondition("the database's encoding is ", encoding,
                              "; create one with ENCODING 'UTF8'");
  }
  return connection;
}

}  // namespace modcast::sql
