// Debian's Abseil is built without ThreadSanitizer, which therefore cannot see
// that its mutexes order anything. The linker sends calls through these
// wrappers, which tell it, as an instrumented Abseil would. Nothing is
// suppressed: a way of locking that is missing here gives reports, not silence.

#include "absl/base/config.h"

#ifdef ABSL_HAVE_THREAD_SANITIZER

#include <sanitizer/tsan_interface.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

namespace {

using absl::Condition;
using absl::CondVar;
using absl::Duration;
using absl::Mutex;
using absl::Notification;
using absl::Time;

constexpr unsigned kShared = __tsan_mutex_read_lock;

// Each of these lives for as long as a call takes.
struct Locking {
  explicit Locking(Mutex* mu, unsigned flags = 0) : mu(mu), flags(flags) {
    __tsan_mutex_pre_lock(mu, flags);
  }
  ~Locking() { __tsan_mutex_post_lock(mu, flags, 0); }
  Mutex* mu;
  unsigned flags;
};

struct Unlocking {
  explicit Unlocking(Mutex* mu, unsigned flags = 0) : mu(mu), flags(flags) {
    __tsan_mutex_pre_unlock(mu, flags);
  }
  ~Unlocking() { __tsan_mutex_post_unlock(mu, flags); }
  Mutex* mu;
  unsigned flags;
};

Locking Waiting(Mutex* mu) {
  {
    const Unlocking first(mu);
  }
  return Locking(mu);
}

// The atomic that HasBeenNotified(), which is inline, reads.
void* FlagOf(const Notification* notification) {
  return const_cast<char*>(reinterpret_cast<const char*>(notification)) +
         sizeof(Mutex);
}

struct AwaitingNotification {
  ~AwaitingNotification() { static_cast<void>(awaited->HasBeenNotified()); }
  const Notification* awaited;
};

}  // namespace

#define WRAP(symbol, Result, parameters, arguments, before) \
  extern "C" Result __real_##symbol parameters;             \
  extern "C" Result __wrap_##symbol parameters {            \
    before;                                                 \
    return __real_##symbol arguments;                       \
  }

// clang-format off
WRAP(_ZN4absl7debian35Mutex4LockEv,
     void, (Mutex* mu), (mu), const Locking call(mu))
WRAP(_ZN4absl7debian35Mutex6UnlockEv,
     void, (Mutex* mu), (mu), const Unlocking call(mu))
WRAP(_ZN4absl7debian35Mutex10ReaderLockEv,
     void, (Mutex* mu), (mu), const Locking call(mu, kShared))
WRAP(_ZN4absl7debian35Mutex12ReaderUnlockEv,
     void, (Mutex* mu), (mu), const Unlocking call(mu, kShared))
WRAP(_ZN4absl7debian35MutexD1Ev,
     void, (Mutex* mu), (mu), __tsan_mutex_destroy(mu, 0))
WRAP(_ZN4absl7debian35Mutex8LockWhenERKNS0_9ConditionE,
     void, (Mutex* mu, const Condition& c), (mu, c), const Locking call(mu))
WRAP(_ZN4absl7debian35Mutex19LockWhenWithTimeoutERKNS0_9ConditionENS0_8DurationE,
     bool, (Mutex* mu, const Condition& c, Duration d), (mu, c, d),
     const Locking call(mu))
WRAP(_ZN4absl7debian35Mutex20LockWhenWithDeadlineERKNS0_9ConditionENS0_4TimeE,
     bool, (Mutex* mu, const Condition& c, Time t), (mu, c, t),
     const Locking call(mu))
WRAP(_ZN4absl7debian35Mutex5AwaitERKNS0_9ConditionE,
     void, (Mutex* mu, const Condition& c), (mu, c),
     const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian35Mutex16AwaitWithTimeoutERKNS0_9ConditionENS0_8DurationE,
     bool, (Mutex* mu, const Condition& c, Duration d), (mu, c, d),
     const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian35Mutex17AwaitWithDeadlineERKNS0_9ConditionENS0_4TimeE,
     bool, (Mutex* mu, const Condition& c, Time t), (mu, c, t),
     const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian37CondVar4WaitEPNS0_5MutexE,
     void, (CondVar* cv, Mutex* mu), (cv, mu), const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian37CondVar15WaitWithTimeoutEPNS0_5MutexENS0_8DurationE,
     bool, (CondVar* cv, Mutex* mu, Duration d), (cv, mu, d),
     const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian37CondVar16WaitWithDeadlineEPNS0_5MutexENS0_4TimeE,
     bool, (CondVar* cv, Mutex* mu, Time t), (cv, mu, t),
     const Locking call = Waiting(mu))
WRAP(_ZN4absl7debian312Notification6NotifyEv,
     void, (Notification* n), (n), __tsan_release(FlagOf(n)))
WRAP(_ZNK4absl7debian312Notification19WaitForNotificationEv,
     void, (const Notification* n), (n), const AwaitingNotification call{n})
WRAP(_ZNK4absl7debian312Notification30WaitForNotificationWithTimeoutENS0_8DurationE,
     bool, (const Notification* n, Duration d), (n, d),
     const AwaitingNotification call{n})
// Copies of an error share a count of references. It is dropped here, in sight,
// and the library is left only the last one.
WRAP(_ZN4absl7debian36Status15UnrefNonInlinedEm,
     void, (uintptr_t rep), (rep),
     auto& count = reinterpret_cast<absl::status_internal::StatusRep*>(rep - 1)->ref;
     if (count.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
     count = 1)
// clang-format on

#endif  // ABSL_HAVE_THREAD_SANITIZER
