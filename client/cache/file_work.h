#ifndef MODCAST_CLIENT_CACHE_FILE_WORK_H_
#define MODCAST_CLIENT_CACHE_FILE_WORK_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace modcast {

// Calls `task(0)` to `task(count - 1)`, each of which makes or reads one file.
// If they are many, several threads share them. Each takes a run of neighbours,
// since threads that work in one directory wait for each other.
absl::Status ForEachFile(size_t count,
                         absl::FunctionRef<absl::Status(size_t)> task);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_FILE_WORK_H_
