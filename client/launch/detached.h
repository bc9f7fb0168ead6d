#ifndef MODCAST_CLIENT_LAUNCH_DETACHED_H_
#define MODCAST_CLIENT_LAUNCH_DETACHED_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"

namespace modcast {

// Runs the full client with `arguments`, in a session of its own and not as
// a child. Its standard input and output are /dev/null, and `descriptors`
// become its 2, 3 and so on. It gets no other descriptor, and no variable,
// directory or terminal.
absl::Status StartDetached(const std::vector<std::string>& arguments,
                           absl::Span<const int> descriptors);

}  // namespace modcast

#endif  // MODCAST_CLIENT_LAUNCH_DETACHED_H_
