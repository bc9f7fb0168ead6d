#include "client/cache/file_work.h"

#include <algorithm>

#include "base/threads.h"

namespace modcast {

absl::Status ForEachFile(size_t count,
                         absl::FunctionRef<absl::Status(size_t)> task) {
  constexpr size_t kRun = 32;
  constexpr size_t kMaxThreads = 8;
  const size_t runs = (count + kRun - 1) / kRun;
  return ParallelFor(runs, std::min(UsableCores(), kMaxThreads),
                     [&](size_t run) -> absl::Status {
                       for (size_t i = run * kRun;
                            i < std::min(count, (run + 1) * kRun); ++i) {
                         RETURN_IF_ERROR(task(i));
                       }
                       return absl::OkStatus();
                     });
}

}  // namespace modcast
