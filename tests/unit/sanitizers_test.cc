// Planted faults, which show that a sanitized build would find real ones.

#include <gtest/gtest.h>

#include <atomic>
#include <climits>
#include <cstdlib>
#include <thread>

#include "absl/base/config.h"
#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace modcast {
namespace {

#ifdef ABSL_HAVE_THREAD_SANITIZER

// Runs one function after the other, in threads that nothing else orders.
void RunUnordered(const std::function<void()>& first,
                  const std::function<void()>& second) {
  std::atomic<bool> done = false;
  const std::jthread other([&] {
    first();
    done.store(true, std::memory_order_relaxed);
  });
  while (!done.load(std::memory_order_relaxed)) std::this_thread::yield();
  second();
}

class ThreadSanitizerDeathTest : public testing::Test {
 protected:
  ThreadSanitizerDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  template <typename Lock = absl::MutexLock>
  std::function<void()> CountUnder(absl::Mutex& mu) {
    return [this, &mu] {
      const Lock lock(&mu);
      ++count_;
    };
  }

  static void ExpectRace(const std::function<void()>& first,
                         const std::function<void()>& second) {
    EXPECT_DEATH((RunUnordered(first, second), std::exit(0)), "data race");
  }

  absl::Mutex a_;
  absl::Mutex b_;
  int64_t count_ = 0;
};

TEST_F(ThreadSanitizerDeathTest, OneMutexOrdersWrites) {
  RunUnordered(CountUnder(a_), CountUnder(a_));
  EXPECT_EQ(count_, 2);
}

TEST_F(ThreadSanitizerDeathTest, FindsAWriteWithoutTheMutex) {
  ExpectRace(CountUnder(a_), [this] { ++count_; });
}

TEST_F(ThreadSanitizerDeathTest, FindsWritesUnderDifferentMutexes) {
  ExpectRace(CountUnder(a_), CountUnder(b_));
}

TEST_F(ThreadSanitizerDeathTest, FindsWritesUnderASharedLock) {
  ExpectRace(CountUnder<absl::ReaderMutexLock>(a_),
             CountUnder<absl::ReaderMutexLock>(a_));
}

#endif  // ABSL_HAVE_THREAD_SANITIZER

#ifdef ABSL_HAVE_ADDRESS_SANITIZER

TEST(AddressSanitizerDeathTest, FindsAReadOfAnErasedEntryOfAMap) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  absl::flat_hash_map<int64_t, int64_t> map = {{1, 0}};
  const volatile int64_t* value = &map[1];
  map.erase(1);
  EXPECT_DEATH(std::exit(static_cast<int>(*value)), "use-after-poison");
}

TEST(AddressSanitizerDeathTest, StopsAtUndefinedBehaviour) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const volatile int largest = INT_MAX;
  EXPECT_DEATH(std::exit(largest + 1), "signed integer overflow");
}

#endif  // ABSL_HAVE_ADDRESS_SANITIZER

}  // namespace
}  // namespace modcast
