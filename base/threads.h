#ifndef MODCAST_BASE_THREADS_H_
#define MODCAST_BASE_THREADS_H_

#include <cstddef>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"

namespace modcast {

// The number of cores that this process may use.
size_t UsableCores();

// Calls `task(0)` to `task(count - 1)` on up to `threads` threads. After a
// failure no more tasks start; the failure with the lowest index is returned.
absl::Status ParallelFor(size_t count, size_t threads,
                         absl::FunctionRef<absl::Status(size_t)> task);

// Runs `task` at the lowest processor priority and waits for it. It gets a
// thread of its own because an unprivileged thread cannot regain priority.
absl::Status RunAtIdlePriority(absl::FunctionRef<absl::Status()> task);

// Runs tasks in order of arrival. Destruction finishes those that are queued.
class ThreadPool {
 public:
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  void Schedule(std::function<void()> task) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  void Work() ABSL_LOCKS_EXCLUDED(mu_);

  absl::Mutex mu_;
  absl::CondVar changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mu_);
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  std::vector<std::jthread> threads_;
};

// Threads that start at once and clean up after themselves. Destruction waits
// for all of them.
class ThreadGroup {
 public:
  ~ThreadGroup() { WaitForAll(); }

  void Start(std::function<void()> task) ABSL_LOCKS_EXCLUDED(mu_);
  size_t running() const ABSL_LOCKS_EXCLUDED(mu_);
  void WaitForAll() const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  mutable absl::Mutex mu_;
  size_t running_ ABSL_GUARDED_BY(mu_) = 0;
};

// Calls `task(0)` to `task(count - 1)`, each of which makes or reads one file.
// If they are many, several threads share them. Each takes a run of neighbours,
// since threads that work in one directory wait for each other.
absl::Status ForEachFile(size_t count,
                         absl::FunctionRef<absl::Status(size_t)> task);

}  // namespace modcast

#endif  // MODCAST_BASE_THREADS_H_
