#ifndef MODCAST_CLIENT_PUBLISH_COMPILER_H_
#define MODCAST_CLIENT_PUBLISH_COMPILER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/subprocess.h"
#include "client/launch/python.h"

namespace modcast {

struct Compiled {
  uint64_t error_line = 0;  // 0 if the source compiled.
  std::string bytes;        // A marshalled code object, or the error's message.
};

// Compiles with one interpreter, in as many worker processes as there are
// threads that ask at once. Thread-safe.
class Compiler {
 public:
  Compiler(Python python, uint32_t optimize)
      : python_(std::move(python)), optimize_(optimize) {}

  const Python& python() const { return python_; }
  BytecodeKey key() const { return {python_.magic, optimize_}; }

  // An error means that the worker failed, not that the source is wrong.
  absl::StatusOr<Compiled> Compile(absl::string_view path,
                                   absl::string_view source)
      ABSL_LOCKS_EXCLUDED(mu_);

 private:
  absl::StatusOr<std::unique_ptr<Subprocess>> TakeWorker()
      ABSL_LOCKS_EXCLUDED(mu_);

  const Python python_;
  const uint32_t optimize_;
  absl::Mutex mu_;
  std::vector<std::unique_ptr<Subprocess>> idle_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_PUBLISH_COMPILER_H_
