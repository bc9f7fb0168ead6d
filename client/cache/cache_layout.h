#ifndef MODCAST_CLIENT_CACHE_CACHE_LAYOUT_H_
#define MODCAST_CLIENT_CACHE_CACHE_LAYOUT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "base/file.h"
#include "release/digest.h"

namespace modcast {

// Where things are in a cache (docs/reference/host-formats.md).
class CacheLayout {
 public:
  // Its directories are not created.
  explicit CacheLayout(const fs::path& cache) : root_(cache / "v1") {}

  absl::Status CreateDirectories() const;

  const fs::path& root() const { return root_; }
  fs::path manifests() const { return root_ / "manifests"; }
  fs::path upstreams() const { return root_ / "scopes"; }
  fs::path upstream(const Digest& access_key) const;
  fs::path seen_moves() const { return root_ / "seen"; }
  fs::path trees() const { return root_ / "trees"; }
  fs::path bytecode() const { return root_ / "bytecode"; }
  fs::path indexes() const { return root_ / "indexes"; }
  fs::path layers() const { return root_ / "layers"; }
  fs::path views() const { return root_ / "views"; }
  fs::path current() const { return root_ / "current"; }
  fs::path evicted() const { return root_ / "evicted"; }
  fs::path pins() const { return root_ / "pins"; }
  fs::path staging() const { return root_ / "staging"; }
  // Stands in for the state directory of a user who has no home.
  fs::path spare_state() const { return root_.parent_path() / "state"; }

 private:
  fs::path root_;
};

// The directory in a view or a layer that is modcast's own.
inline constexpr char kBookkeeping[] = ".modcast";

// A file name for the thing that `encoding` describes.
inline std::string CacheKey(absl::string_view encoding) {
  return Digest::Of(encoding).Hex().substr(0, 32);
}

// Where the three roots of a tree go.
struct Placement {
  // The roots side by side in `directory`, under their own names.
  static Placement Staged(const fs::path& directory);

  // As a virtual environment has them. `python` is like "python3.13t".
  static Placement InPrefix(const fs::path& prefix, const std::string& python);

  friend bool operator==(const Placement&, const Placement&) = default;

  // Where the node at `path` of the tree goes.
  fs::path PathOf(absl::string_view path) const;

  fs::path site;
  fs::path scripts;
  fs::path data;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_CACHE_LAYOUT_H_
