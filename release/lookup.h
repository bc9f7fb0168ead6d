#ifndef MODCAST_RELEASE_LOOKUP_H_
#define MODCAST_RELEASE_LOOKUP_H_

#include <map>
#include <optional>
#include <string>

#include "release/release.h"
#include "release/selection.h"
#include "release/tree.h"

namespace modcast {

// What is at `path` of the site-packages directory that `selection` would make,
// following symlinks. Nothing if there is no such file or directory.
absl::StatusOr<std::optional<Node>> FindPath(const Selection& selection,
                                             DirectorySource& source,
                                             absl::string_view path);

struct FoundModule {
  enum class Kind : uint8_t { kModule, kPackage, kNamespace };

  Kind kind = Kind::kModule;
  std::string origin;     // Its file, such as "a/b.py". "" for a namespace.
  Node file;              // That file.
  std::string directory;  // Where its submodules are. "" for a plain module.
};

// Finds a module as Python's FileFinder would. NotFound if there is none;
// FailedPrecondition if it is there only for other interpreters.
absl::StatusOr<FoundModule> FindModule(const Selection& selection,
                                       DirectorySource& source,
                                       absl::string_view dotted_name);

// The file at `site_path` in site-packages, or what is in the directory there
// ("" for the top), in any of the release's distributions. Keys are paths in
// site-packages. NotFound if nothing is there.
absl::StatusOr<std::map<std::string, Node>> ListPath(
    const Release& release, absl::string_view site_path, bool recursive,
    DirectorySource& trees);

}  // namespace modcast

#endif  // MODCAST_RELEASE_LOOKUP_H_
