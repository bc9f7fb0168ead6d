#ifndef MODCAST_CLIENT_PUBLISH_ELF_H_
#define MODCAST_CLIENT_PUBLISH_ELF_H_

#include <string>
#include <vector>

#include "client/publish/workspace.h"

namespace modcast {

// The directories in the RPATH and RUNPATH of a shared library, as written.
// None if `file` is not a sound 64-bit little-endian ELF file.
std::vector<std::string> LibrarySearchPath(const Node& file,
                                           Workspace& workspace);

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_ELF_H_
