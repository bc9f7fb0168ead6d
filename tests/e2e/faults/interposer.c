// Preloaded into modcast's programs, to kill them, fill their disk, and show
// their syncs to a simulated one. injection.py is the other side.
//
// $FAULTS is a directory. A program is affected only if the file named for its
// role is there: "server", "agent" or "publisher".

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

enum Kind { kWrite, kSync, kRename, kCreate, kRemove, kNetwork };
static const char* const kKindNames[] = {"write",  "sync",   "rename",
                                         "create", "remove", "network"};
enum { kEntrySize = 512 };

// The role's file, which the test has mapped too.
static struct {
  _Atomic int64_t countdown;  // Each call counts twice: before and after it.
  _Atomic int64_t reload;     // The countdown for the next process.
  _Atomic int64_t kinds;      // The calls that count, as bits.
  _Atomic int64_t room;       // Bytes left on the disk, or negative for plenty.
  _Atomic int64_t file_system;  // The type that statfs gives, unless 0.
}* control;
static const char* directory;
static const char* role;

#define REAL(name)                             \
  ({                                           \
    static __typeof__(name)* _Atomic real;     \
    if (!real) real = dlsym(RTLD_NEXT, #name); \
    real;                                      \
  })

static int OpenOwn(const char* name, int flags) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  return REAL(open)(path, flags | O_CLOEXEC, 0600);
}

__attribute__((constructor)) static void Start(int argc, char** argv) {
  directory = getenv("FAULTS");
  if (!directory || argc < 2) return;
  if (!strcmp(program_invocation_short_name, "modcast-server")) role = "server";
  if (!strcmp(argv[1], "--serve-as-agent")) role = "agent";
  if (!strcmp(argv[1], "publish")) role = "publisher";
  const int fd = role ? OpenOwn(role, O_RDWR) : -1;
  if (fd < 0) return;
  control =
      mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
}

static int IsDue(enum Kind kind) {
  return control && control->kinds >> kind & 1 && control->countdown > 0 &&
         atomic_fetch_sub(&control->countdown, 1) == 1;
}

static void Die(enum Kind kind) {
  dprintf(OpenOwn("kills", O_WRONLY | O_CREAT | O_APPEND), "%s %s\n", role,
          kKindNames[kind]);
  control->countdown = atomic_exchange(&control->reload, 0);
  kill(getpid(), SIGKILL);
}

// Makes `call`, or dies just before or just after it.
#define MORTAL(kind, call)       \
  ({                             \
    if (IsDue(kind)) Die(kind);  \
    __auto_type result = (call); \
    if (IsDue(kind)) Die(kind);  \
    result;                      \
  })

// Returns how many of `size` bytes there is room for.
static int64_t TakeRoom(int64_t size) {
  int64_t room = control ? control->room : -1;
  while (room >= 0) {
    const int64_t taken = size < room ? size : room;
    if (atomic_compare_exchange_weak(&control->room, &room, room - taken)) {
      return taken;
    }
  }
  return size;
}

static int HasRoomFor(const char* path) {
  struct stat info;
  if (!control || control->room < 0 || lstat(path, &info) == 0) return 1;
  if (TakeRoom(kEntrySize) == kEntrySize) return 1;
  errno = ENOSPC;
  return 0;
}

// At the file's own position if `offset` is negative.
static ssize_t Write(int fd, const void* data, size_t size, off_t offset) {
  struct stat info;
  const int on_disk = control && fd > STDERR_FILENO && size > 0 &&
                      fstat(fd, &info) == 0 && S_ISREG(info.st_mode);
  int torn = 0;
  if (on_disk) {
    const int64_t end = (offset < 0 ? info.st_size : offset) + size;
    int64_t growth = end - info.st_size;
    if (growth > (int64_t)size) growth = size;
    if (growth > 0) size -= growth - TakeRoom(growth);
    if (size == 0) return errno = ENOSPC, -1;
    if ((torn = IsDue(kWrite))) size /= 2;
  }
  const ssize_t written = offset < 0 ? REAL(write)(fd, data, size)
                                     : REAL(pwrite)(fd, data, size, offset);
  if (torn || (on_disk && IsDue(kWrite))) Die(kWrite);
  return written;
}

ssize_t write(int fd, const void* data, size_t size) {
  return Write(fd, data, size, -1);
}
ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  return Write(fd, data, size, offset);
}
ssize_t pwrite64(int fd, const void* data, size_t size, off_t offset) {
  return Write(fd, data, size, offset);
}

// Waits for the simulated disk, if there is one. The real one is not flushed:
// no test cuts its power.
static int Sync(const char* scope, int fd) {
  const int place = OpenOwn(".", O_PATH);
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  sprintf(address.sun_path, "/proc/self/fd/%d/disk", place);
  const int disk = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (connect(disk, (struct sockaddr*)&address, sizeof address) == 0) {
    char text[64];
    const int size = sprintf(text, "%s /proc/%d/fd/%d", scope, getpid(), fd);
    REAL(send)(disk, text, size, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(read(disk, text, 1));
  }
  close(disk);
  close(place);
  return 0;
}

int fsync(int fd) {
  return control ? MORTAL(kSync, Sync("one", fd)) : REAL(fsync)(fd);
}
int fdatasync(int fd) { return fsync(fd); }
int syncfs(int fd) {
  return control ? MORTAL(kSync, Sync("all", fd)) : REAL(syncfs)(fd);
}

static int Open(const char* path, int flags, va_list rest) {
  if (control && !strcmp(path, "/proc/sys/kernel/random/boot_id")) {
    return OpenOwn("boot", flags);
  }
  const int has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
  if (!has_mode) return REAL(open)(path, flags);
  const mode_t mode = va_arg(rest, mode_t);
  return HasRoomFor(path) ? MORTAL(kCreate, REAL(open)(path, flags, mode)) : -1;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = Open(path, flags, rest);
  va_end(rest);
  return fd;
}
int open64(const char* path, int flags, ...) __attribute__((alias("open")));

int mkdir(const char* path, mode_t mode) {
  return HasRoomFor(path) ? MORTAL(kCreate, REAL(mkdir)(path, mode)) : -1;
}
int symlink(const char* target, const char* path) {
  return HasRoomFor(path) ? MORTAL(kCreate, REAL(symlink)(target, path)) : -1;
}
int link(const char* from, const char* to) {
  return HasRoomFor(to) ? MORTAL(kCreate, REAL(link)(from, to)) : -1;
}
int rename(const char* from, const char* to) {
  return HasRoomFor(to) ? MORTAL(kRename, REAL(rename)(from, to)) : -1;
}
int renameat2(int a, const char* from, int b, const char* to, unsigned flags) {
  return MORTAL(kRename, REAL(renameat2)(a, from, b, to, flags));
}
int unlink(const char* path) { return MORTAL(kRemove, REAL(unlink)(path)); }
int unlinkat(int at, const char* path, int flags) {
  return MORTAL(kRemove, REAL(unlinkat)(at, path, flags));
}
int remove(const char* path) { return MORTAL(kRemove, REAL(remove)(path)); }

ssize_t send(int fd, const void* data, size_t size, int flags) {
  return MORTAL(kNetwork, REAL(send)(fd, data, size, flags));
}
ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  return MORTAL(kNetwork, REAL(sendmsg)(fd, message, flags));
}

int statfs(const char* path, struct statfs* info) {
  const int result = REAL(statfs)(path, info);
  if (control && control->file_system) info->f_type = control->file_system;
  return result;
}

// An agent is started with no environment.
int execvpe(const char* file, char* const argv[], char* const envp[]) {
  if (envp[0] || !directory) return REAL(execvpe)(file, argv, envp);
  char preload[PATH_MAX];
  char faults[PATH_MAX];
  snprintf(preload, sizeof preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
  snprintf(faults, sizeof faults, "FAULTS=%s", directory);
  return REAL(execvpe)(file, argv, (char* const[]){preload, faults, NULL});
}
