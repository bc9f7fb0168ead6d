#ifndef MODCAST_SERVER_STORE_SHARED_READS_H_
#define MODCAST_SERVER_STORE_SHARED_READS_H_

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"
#include "server/sql/sql.h"

namespace modcast {

// When a call arrived, or a stream was woken. By default, now.
struct AskedAt {
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

// Lets callers share one read of something whose every change is announced.
// Each is given only the answer to a read that began after it asked, or after
// the last change where that is known, which is as fresh as its own would be.
// So the longer the queue, the fewer queries it takes. Thread-safe.
template <typename Value>
class SharedReads {
 public:
  explicit SharedReads(const sql::Database& database) : database_(database) {}

  absl::StatusOr<Value> Get(absl::string_view key, AskedAt asked,
                            absl::FunctionRef<absl::StatusOr<Value>()> read)
      ABSL_LOCKS_EXCLUDED(mu_) {
    asked.time =
        std::min(asked.time, database_.QuietSince().value_or(asked.time));
    {
      const absl::ReaderMutexLock lock(&mu_);
      const auto it = answers_.find(key);
      if (it != answers_.end() && it->second.began.time > asked.time) {
        return it->second.value;
      }
    }
    const AskedAt began;
    ASSIGN_OR_RETURN(Value value, read());
    const absl::MutexLock lock(&mu_);
    if (answers_.size() >= kMaxAnswers) answers_.clear();
    answers_.insert_or_assign(key, Answer{began, value});
    return value;
  }

 private:
  static constexpr size_t kMaxAnswers = 1000;

  struct Answer {
    AskedAt began;
    Value value;
  };

  const sql::Database& database_;
  absl::Mutex mu_;
  absl::flat_hash_map<std::string, Answer> answers_ ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_SERVER_STORE_SHARED_READS_H_
