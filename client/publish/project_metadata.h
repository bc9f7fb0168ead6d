#ifndef MODCAST_CLIENT_PUBLISH_PROJECT_METADATA_H_
#define MODCAST_CLIENT_PUBLISH_PROJECT_METADATA_H_

// The text files of a .dist-info directory.

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "release/tree_builder.h"

namespace modcast {

// The values of one header of METADATA or WHEEL. `name` is in any case.
std::vector<std::string> HeaderValues(absl::string_view text,
                                      absl::string_view name);

// The normalized names in METADATA's Requires-Dist, less those for extras.
// Other markers are taken as true.
std::vector<std::string> RequiredProjects(absl::string_view metadata);

// The program for each console and GUI script of entry_points.txt, by name.
absl::StatusOr<std::map<std::string, std::string>> EntryPointScripts(
    absl::string_view entry_points);

// A RECORD for the files of these trees, as a virtual environment would have
// it. `own_path` is the RECORD's place in the tree.
std::string WriteRecord(const PathMap& files, const PathMap& metadata,
                        const std::string& own_path);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PROJECT_METADATA_H_
