// What glibc has gained since 2.17, as far as the programs and their libraries
// call it. Each has the contract of its manual page, unless a comment says so.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

static_assert(sizeof(long) == 8, "stat and fcntl differ on 32-bit machines");

namespace {

template <typename... Arguments>
int SystemCall(int number, Arguments... arguments) {
  return static_cast<int>(syscall(number, arguments...));
}

int StatAt(const char* path, void* info, int flags) {
  return SystemCall(SYS_newfstatat, AT_FDCWD, path, info, flags);
}

struct ThreadDestructor {
  void (*destroy)(void*);
  void* object;
  ThreadDestructor* next;
};

void RunThreadDestructors(void* first) {
  for (auto* it = static_cast<ThreadDestructor*>(first); it != nullptr;) {
    const ThreadDestructor destructor = *it;
    delete it;
    destructor.destroy(destructor.object);
    it = destructor.next;
  }
}

struct UnwindSearch {
  uintptr_t address;
  void* table;
};

// Returns 1, which ends the search, if `object` holds the address.
int FindUnwindTable(dl_phdr_info* object, size_t /*size*/, void* argument) {
  auto& search = *static_cast<UnwindSearch*>(argument);
  bool holds = false;
  search.table = nullptr;
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD)
      holds |= search.address - start < segment.p_memsz;
    if (segment.p_type == PT_GNU_EH_FRAME)
      search.table = reinterpret_cast<void*>(start);
  }
  return holds ? 1 : 0;
}

}  // namespace

extern "C" {

pid_t gettid() { return SystemCall(SYS_gettid); }

int memfd_create(const char* name, unsigned flags) {
  return SystemCall(SYS_memfd_create, name, flags);
}

int renameat2(int from_directory, const char* from, int to_directory,
              const char* to, unsigned flags) {
  return SystemCall(SYS_renameat2, from_directory, from, to_directory, to,
                    flags);
}

int stat(const char* path, struct stat* info) { return StatAt(path, info, 0); }
int stat64(const char* path, struct stat64* info) {
  return StatAt(path, info, 0);
}
int lstat(const char* path, struct stat* info) {
  return StatAt(path, info, AT_SYMLINK_NOFOLLOW);
}
int lstat64(const char* path, struct stat64* info) {
  return StatAt(path, info, AT_SYMLINK_NOFOLLOW);
}
int fstatat(int directory, const char* path, struct stat* info, int flags) {
  return SystemCall(SYS_newfstatat, directory, path, info, flags);
}
int fstat(int fd, struct stat* info) { return SystemCall(SYS_fstat, fd, info); }
int fstat64(int fd, struct stat64* info) {
  return SystemCall(SYS_fstat, fd, info);
}

int fcntl64(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  return fcntl(fd, command, argument);
}

ssize_t getrandom(void* buffer, size_t size, unsigned flags) {
  return syscall(SYS_getrandom, buffer, size, flags);
}

void arc4random_buf(void* buffer, size_t size) {
  for (std::span rest(static_cast<char*>(buffer), size); !rest.empty();) {
    const ssize_t count = getrandom(rest.data(), rest.size(), 0);
    if (count >= 0) {
      rest = rest.subspan(count);
    } else if (errno != EINTR) {
      std::perror("modcast needs Linux 3.17 or later: getrandom");
      std::abort();
    }
  }
}

uint32_t arc4random() {
  uint32_t number;
  arc4random_buf(&number, sizeof number);
  return number;
}

int getentropy(void* buffer, size_t size) {
  arc4random_buf(buffer, size);
  return 0;
}

// By /proc, since close_range(2) takes Linux 5.9.
void closefrom(int lowest) {
  DIR* const listing = opendir("/proc/self/fd");
  if (listing == nullptr) std::abort();
  while (const dirent* const entry = readdir(listing)) {
    const int fd = std::atoi(entry->d_name);
    if (entry->d_name[0] != '.' && fd >= lowest && fd != dirfd(listing))
      close(fd);
  }
  closedir(listing);
}

// With this false, libstdc++ always counts references atomically.
char __libc_single_threaded = 0;

// Destroys a thread_local when its thread ends, but not when the process does.
int __cxa_thread_atexit_impl(void (*destroy)(void*), void* object,
                             void* /*library*/) {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    if (pthread_key_create(&created, RunThreadDestructors) != 0) std::abort();
    return created;
  }();
  auto* const next = static_cast<ThreadDestructor*>(pthread_getspecific(key));
  return pthread_setspecific(key, new ThreadDestructor{destroy, object, next});
}

// Fills in only what libgcc reads to throw an exception.
int _dl_find_object(void* address, dl_find_object* result) {
  UnwindSearch search{.address = reinterpret_cast<uintptr_t>(address)};
  if (dl_iterate_phdr(FindUnwindTable, &search) == 0) return -1;
  *result = {.dlfo_eh_frame = search.table};
  return 0;
}

using Main = int(int, char**, char**);
using Constructor = void(int, char**, char**);
extern Constructor* const __init_array_start[];
extern Constructor* const __init_array_end[];
int __real___libc_start_main(Main*, int, char**, Constructor*, void*, void*,
                             void*);

// Before 2.34, glibc ran a program's constructors only through `init`, which
// today's start-up code leaves null. A later one leaves them to `init` if it is
// given.
int __wrap___libc_start_main(Main* main, int argc, char** argv,
                             Constructor* /*init*/, void* fini,
                             void* loader_fini, void* stack_end) {
  const auto init = [](int count, char** arguments, char** environment) {
    for (const auto* it = __init_array_start; it != __init_array_end; ++it)
      (*it)(count, arguments, environment);
  };
  return __real___libc_start_main(main, argc, argv, init, fini, loader_fini,
                                  stack_end);
}

}  // extern "C"
