// Preloaded into modcast's programs, to make their time pass SPEED times as
// fast. fast_clock.py defines SPEED, and the moment at which the clocks part.
//
// libfaketime cannot do this: Abseil's and gRPC's timed waits are raw futex
// calls, whose deadlines it leaves alone.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define REAL(name)                             \
  ({                                           \
    static __typeof__(name)* _Atomic real;     \
    if (!real) real = dlsym(RTLD_NEXT, #name); \
    real;                                      \
  })

enum { kSecond = 1000000000 };

// Python, and all else that inherits the library, keeps the real clock.
static int Speed(void) {
  return strncmp(program_invocation_short_name, "modcast", 7) == 0 ? SPEED : 1;
}

// Returns `time` with its distance from `origin` multiplied by a fraction.
static struct timespec Scale(struct timespec time, int64_t origin,
                             int numerator, int denominator) {
  const __int128 since =
      (__int128)time.tv_sec * kSecond + time.tv_nsec - origin;
  const __int128 scaled = origin + since * numerator / denominator;
  return (struct timespec){scaled / kSecond, scaled % kSecond};
}

static int RealMilliseconds(int timeout) {
  return timeout > 0 ? (timeout - 1) / Speed() + 1 : timeout;
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = REAL(clock_gettime)(clock, now);
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) {
    *now = Scale(*now, REALTIME_ORIGIN, Speed(), 1);
  } else if (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) {
    *now = Scale(*now, MONOTONIC_ORIGIN, Speed(), 1);
  }
  return result;
}

int gettimeofday(struct timeval* now, void* zone) {
  struct timespec precise;
  clock_gettime(CLOCK_REALTIME, &precise);
  TIMESPEC_TO_TIMEVAL(now, &precise);
  return 0;
}

int nanosleep(const struct timespec* length, struct timespec* left) {
  const struct timespec shorter = Scale(*length, 0, 1, Speed());
  const int result = REAL(nanosleep)(&shorter, left);
  if (result != 0 && left) *left = Scale(*left, 0, Speed(), 1);
  return result;
}

int poll(struct pollfd* fds, nfds_t count, int timeout) {
  return REAL(poll)(fds, count, RealMilliseconds(timeout));
}

int epoll_wait(int fd, struct epoll_event* events, int count, int timeout) {
  return REAL(epoll_wait)(fd, events, count, RealMilliseconds(timeout));
}

long syscall(long number, ...) {
  long words[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(rest, long);
  va_end(rest);
  struct timespec timeout;
  const int command = words[1] & FUTEX_CMD_MASK;
  if (number == SYS_futex && words[3] &&
      (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)) {
    // FUTEX_WAIT takes a length of time, and the other a deadline.
    const int64_t origin = command == FUTEX_WAIT             ? 0
                           : words[1] & FUTEX_CLOCK_REALTIME ? REALTIME_ORIGIN
                                                             : MONOTONIC_ORIGIN;
    timeout = Scale(*(const struct timespec*)words[3], origin, 1, Speed());
    words[3] = (long)&timeout;
  }
  return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4],
                       words[5]);
}

// An agent is started with no environment.
int execvpe(const char* file, char* const argv[], char* const envp[]) {
  if (envp[0]) return REAL(execvpe)(file, argv, envp);
  char preload[PATH_MAX];
  snprintf(preload, sizeof preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
  return REAL(execvpe)(file, argv, (char* const[]){preload, NULL});
}
