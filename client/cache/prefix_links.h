#ifndef MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_
#define MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/file.h"

namespace modcast {

// Which file shows where two directories that are linked into one have the
// same.
enum class Precedence : uint8_t { kInFront, kBehind };

// Makes the entries of `from` appear in `to`, but for those that it is to
// `skip`, with as few symlinks as it takes. A directory that is there already,
// or that another link leads to, comes to show the entries of both. Real files
// in `to` stay. Links that are in front are relative, so the two can move
// together. It is OK if `from` does not exist, and harmless to repeat.
absl::Status LinkEntries(const fs::path& from, const fs::path& to,
                         Precedence precedence,
                         absl::FunctionRef<bool(const std::string&)> skip);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_PREFIX_LINKS_H_
