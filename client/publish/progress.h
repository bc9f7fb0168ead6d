#ifndef MODCAST_CLIENT_PUBLISH_PROGRESS_H_
#define MODCAST_CLIENT_PUBLISH_PROGRESS_H_

#include <cstdint>
#include <functional>

#include "absl/strings/string_view.h"

namespace modcast {

// Is told how far a stage of long work has come, from any thread.
using StageProgress =
    std::function<void(absl::string_view stage, uint64_t done, uint64_t total)>;

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_PROGRESS_H_
