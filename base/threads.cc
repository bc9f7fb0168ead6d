#include "base/threads.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace modcast {

size_t UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return 1;
  return CPU_COUNT(&cores);
}

absl::Status ParallelFor(size_t count, size_t threads,
                         absl::FunctionRef<absl::Status(size_t)> task) {
  std::vector<absl::Status> results(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) {
      results[i] = task(i);
      if (!results[i].ok()) next = count;
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < std::min(count, threads); ++i) {
      helpers.emplace_back(work);
    }
    work();
  }
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

absl::Status RunAtIdlePriority(absl::FunctionRef<absl::Status()> task) {
  absl::Status status;
  std::thread([&] {
    // Linux keeps niceness for each thread, and derives disk priority from it.
    setpriority(PRIO_PROCESS, gettid(), 19);
    status = task();
  }).join();
  return status;
}

ThreadPool::ThreadPool(size_t threads) {
  for (size_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this] { Work(); });
  }
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(&mu_);
  stopping_ = true;
  changed_.SignalAll();
}

void ThreadPool::Schedule(std::function<void()> task) {
  const absl::MutexLock lock(&mu_);
  tasks_.push_back(std::move(task));
  changed_.Signal();
}

void ThreadPool::Work() {
  while (true) {
    std::function<void()> task;
    {
      const absl::MutexLock lock(&mu_);
      while (tasks_.empty() && !stopping_) changed_.Wait(&mu_);
      if (tasks_.empty()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    task();
  }
}

void ThreadGroup::Start(std::function<void()> task) {
  const absl::MutexLock lock(&mu_);
  std::thread([this, task = std::move(task)]() mutable {
    task();
    task = nullptr;  // What it captured must not outlive its ThreadGroup.
    const absl::MutexLock done(&mu_);
    --running_;
  }).detach();
  ++running_;
}

size_t ThreadGroup::running() const {
  const absl::MutexLock lock(&mu_);
  return running_;
}

void ThreadGroup::WaitForAll() const {
  const auto none = +[](const size_t* running) { return *running == 0; };
  const absl::MutexLock lock(&mu_, absl::Condition(none, &running_));
}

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
