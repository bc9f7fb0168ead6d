#ifndef MODCAST_SERVER_STORE_VALUES_H_
#define MODCAST_SERVER_STORE_VALUES_H_

// How the store's types are written to columns.

#include <optional>

#include "absl/time/clock.h"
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

inline std::optional<Digest> OptionalDigest(absl::string_view bytes) {
  const absl::StatusOr<Digest> digest = Digest::FromBytes(bytes);
  return digest.ok() ? std::optional(*digest) : std::nullopt;
}

inline sql::Value Column(absl::Time time) { return absl::ToUnixMicros(time); }

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_VALUES_H_
