#ifndef MODCAST_RELEASE_SELECTION_H_
#define MODCAST_RELEASE_SELECTION_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "release/release.h"

namespace modcast {

// A kind of interpreter, with the bytecode that it runs.
struct Target {
  Interpreter interpreter;
  BytecodeKey bytecode;
};

// The part of a release that one kind of interpreter takes: of each name, the
// variant that fits it best.
class Selection {
 public:
  // Without an interpreter, takes the first variant of each name.
  Selection(ReleasePtr release, std::optional<Interpreter> interpreter);

  const Release& release() const { return *release_; }
  const std::optional<Interpreter>& interpreter() const { return interpreter_; }
  const std::vector<const Distribution*>& distributions() const {
    return distributions_;
  }

  // The chosen distributions that have a file or directory for a top-level
  // name (see TopLevelName), be it code or metadata.
  absl::Span<const Distribution* const> Providers(absl::string_view name) const;

  // The chosen distributions that `distribution` requires.
  std::vector<const Distribution*> Requirements(
      const Distribution& distribution) const;

  // The top-level names that only unfit distributions provide, each with one
  // of those.
  const absl::flat_hash_map<std::string, const Distribution*>& unfit() const {
    return unfit_;
  }
  // FailedPrecondition, naming the tags on both sides, if `name` is unfit.
  absl::Status CheckFits(absl::string_view name) const;

 private:
  using Index =
      absl::flat_hash_map<std::string, std::vector<const Distribution*>>;

  void Choose(const Distribution& distribution);

  ReleasePtr release_;
  std::optional<Interpreter> interpreter_;
  std::vector<const Distribution*> distributions_;
  Index by_top_level_name_;
  Index by_normalized_name_;
  absl::flat_hash_map<std::string, const Distribution*> unfit_;
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_SELECTION_H_
