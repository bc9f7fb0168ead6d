#ifndef MODCAST_SERVER_POSTGRES_POSTGRES_CONNECT_H_
#define MODCAST_SERVER_POSTGRES_POSTGRES_CONNECT_H_

#include <memory>
#include <string>

#include "server/postgres/libpq.h"

namespace modcast::sql {

using LibpqHandle = std::unique_ptr<PGconn, decltype(&PQfinish)>;

// Connects to the first of the URL's hosts that takes writes. Unavailable if
// none does. No error shows any part of a password.
absl::StatusOr<LibpqHandle> ConnectToPrimary(const Libpq& pq,
                                             const std::string& url);

// Why `connection` failed, in one line.
std::string FailureOf(const Libpq& pq, const PGconn* connection);

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_POSTGRES_POSTGRES_CONNECT_H_
