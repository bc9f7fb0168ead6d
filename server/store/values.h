#ifndef MODCAST_SERVER_STORE_VALUES_H_
#define MODCAST_SERVER_STORE_VALUES_H_

// How the store's types are written to columns, and read from them.

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "release/digest.h"
#include "server/sql/sql.h"

namespace modcast {

// The value refers to `digest`, which must outlive it.
inline sql::Value Column(const Digest& digest) {
  return sql::Blob{digest.bytes()};
}

// An absent digest is written as no bytes, so that keys can hold it.
inline sql::Value Column(const std::optional<Digest>& digest) {
  return sql::Blob{digest ? digest->bytes() : ""};
}

// For a statement whose one parameter is each of `digests`.
inline sql::ParameterSets ForEach(absl::Span<const Digest> digests) {
  sql::ParameterSets sets;
  for (const Digest& digest : digests) sets.push_back({Column(digest)});
  return sets;
}

inline sql::Value Column(absl::Time time) { return absl::ToUnixMicros(time); }

inline absl::Time TimeAt(const sql::Row& row, int column) {
  return absl::FromUnixMicros(row.Integer(column));
}

// Nothing if the column holds no digest.
inline std::optional<Digest> DigestAt(const sql::Row& row, int column) {
  const absl::StatusOr<Digest> digest = Digest::FromBytes(row.Bytes(column));
  return digest.ok() ? std::optional(*digest) : std::nullopt;
}

// For a row of one column.
inline std::string ReadString(const sql::Row& row) { return row.String(0); }

// The first column of each row.
inline absl::StatusOr<std::vector<Digest>> SelectDigests(
    sql::Querier& source, absl::string_view statement,
    sql::Parameters parameters) {
  return source.Select<Digest>(statement, parameters, [](const sql::Row& row) {
    return Digest::FromBytes(row.Bytes(0));
  });
}

// Those of `digests` for which `query` gives a row.
inline absl::StatusOr<absl::flat_hash_set<Digest>> WithRow(
    sql::Querier& source, absl::string_view query,
    absl::Span<const Digest> digests) {
  absl::flat_hash_set<Digest> found;
  RETURN_IF_ERROR(
      source.QueryEach(query, ForEach(digests), [&](size_t i, const sql::Row&) {
        found.insert(digests[i]);
        return absl::OkStatus();
      }));
  return found;
}

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_VALUES_H_
