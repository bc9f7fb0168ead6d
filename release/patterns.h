#ifndef MODCAST_RELEASE_PATTERNS_H_
#define MODCAST_RELEASE_PATTERNS_H_

// How searches and yanks name what is in a release.

#include <optional>
#include <string>

#include "release/audit_record.h"
#include "release/release.h"

namespace modcast {

// A distribution as people name it: "numpy", or "numpy==2.4.6".
struct DistributionPattern {
  static absl::StatusOr<DistributionPattern> Parse(absl::string_view text);

  bool Matches(const Distribution& distribution) const;
  std::string ToString() const;

  std::string name;     // Normalized.
  std::string version;  // Empty for any.
};

// The module that a file at `path` of a tree is: "a.b" for "site/a/b.py" and
// for "site/a/b/__init__.py". Nothing if Python would not import it.
std::optional<std::string> ModuleAtPath(absl::string_view path);

// The names that `distributions` have at the top of site-packages.
ModuleSet TopLevelModules(absl::Span<const Distribution* const> distributions);

}  // namespace modcast

#endif  // MODCAST_RELEASE_PATTERNS_H_
