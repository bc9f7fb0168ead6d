#ifndef MODCAST_SERVER_RPC_PREDICTION_H_
#define MODCAST_SERVER_RPC_PREDICTION_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "base/lru_cache.h"
#include "release/selection.h"

namespace modcast {

// Which top-level names each program asks for. These are hints: they live in
// memory, and each token has its own. Thread-safe.
class ImportHistory {
 public:
  // Notes that `program` asked for `name`, and returns the other names that it
  // has asked for, in the order of their first use.
  std::vector<std::string> Note(const std::string& identity,
                                const std::string& program,
                                const std::string& name);

  // The names that `program` has asked for, in that order.
  std::vector<std::string> Of(const std::string& identity,
                              const std::string& program);

 private:
  static constexpr size_t kMaxPrograms = 10'000;
  static constexpr size_t kMaxNames = 256;

  struct Imports {
    absl::Mutex mu;
    std::vector<std::string> names ABSL_GUARDED_BY(mu);
  };

  LruCache<std::pair<std::string, std::string>, Imports> history_{kMaxPrograms};
};

// The trees that a program needs in order to import the top-level `names`, in
// order of use, less those that do not fit in kMaxPreloadSize.
std::vector<Node> TreesToPreload(const Selection& selection,
                                 absl::Span<const std::string> names,
                                 const BytecodeKey& bytecode);

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_PREDICTION_H_
