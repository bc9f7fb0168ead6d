#ifndef MODCAST_SERVER_POSTGRES_LIBPQ_H_
#define MODCAST_SERVER_POSTGRES_LIBPQ_H_

#include <postgresql/libpq-fe.h>

#include "base/status.h"

namespace modcast::sql {

// clang-format off
#define MODCAST_LIBPQ_FUNCTIONS(EACH)                                         \
  EACH(PQclear) EACH(PQconnectdbParams) EACH(PQconninfoFree)                  \
  EACH(PQconninfoParse) EACH(PQconsumeInput) EACH(PQenterPipelineMode)        \
  EACH(PQerrorMessage) EACH(PQfinish) EACH(PQflush) EACH(PQfreemem)           \
  EACH(PQgetResult) EACH(PQgetisnull) EACH(PQgetlength) EACH(PQgetvalue)      \
  EACH(PQisBusy) EACH(PQnotifies) EACH(PQntuples) EACH(PQparameterStatus)     \
  EACH(PQpipelineSync) EACH(PQresultErrorField) EACH(PQresultStatus)          \
  EACH(PQsendPrepare) EACH(PQsendQueryPrepared) EACH(PQsetNoticeReceiver)     \
  EACH(PQsetSingleRowMode) EACH(PQsetnonblocking) EACH(PQsocket)              \
  EACH(PQsendQueryParams) EACH(PQstatus)
// clang-format on

// The functions of PostgreSQL's client library. It cannot be linked statically,
// and a server on SQLite must not need it, so it is loaded on demand.
struct Libpq {
  // The result lasts as long as the process. Thread-safe.
  static absl::StatusOr<const Libpq*> Load();

#define MODCAST_DECLARE(name) decltype(&::name) name;
  MODCAST_LIBPQ_FUNCTIONS(MODCAST_DECLARE)
#undef MODCAST_DECLARE
};

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_POSTGRES_LIBPQ_H_
