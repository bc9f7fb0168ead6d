#ifndef MODCAST_BASE_CONSOLE_H_
#define MODCAST_BASE_CONSOLE_H_

#include <cstdint>
#include <functional>

#include "absl/strings/string_view.h"

namespace modcast {

// A message for the user, on stderr. It may have several lines.
void Say(absl::string_view message);

// Has a write to a closed pipe fail with an error. Unlike ignoring the signal,
// this is not handed on to the programs that this one runs.
void SurviveBrokenPipes();

// Is told how far a stage of long work has come, from any thread.
using StageProgress =
    std::function<void(absl::string_view stage, uint64_t done, uint64_t total)>;

}  // namespace modcast

#endif  // MODCAST_BASE_CONSOLE_H_
