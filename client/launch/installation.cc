#include "client/launch/installation.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/subprocess.h"

namespace modcast {
namespace {

absl::StatusOr<fs::path> FindPart(const char* part) {
  ASSIGN_OR_RETURN(const fs::path program, OwnExecutable());
  fs::path path = program.parent_path().parent_path() / part;
  if (Exists(path)) return path;
  return FailedPrecondition(
      path.string() +
      " is missing; install modcast again, or link to its bin/modcast in place "
      "of a copy");
}

// Leaves nothing of this process to what it executes next but `descriptors`,
// which become 0, 1, 2 and so on.
void ShedInheritance(std::vector<int>& descriptors) {
  const int count = static_cast<int>(descriptors.size());
  for (int& fd : descriptors) fd = fcntl(fd, F_DUPFD, count);
  for (int fd = 0; fd < count; ++fd) dup2(descriptors[fd], fd);
  closefrom(count);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  if (chdir("/") != 0) _exit(1);
}

}  // namespace

absl::StatusOr<fs::path> FindFullClient() {
  return FindPart("libexec/modcast-client");
}

absl::StatusOr<fs::path> FindBootstrap() {
  ASSIGN_OR_RETURN(const fs::path file,
                   FindPart("share/modcast/python/sitecustomize.py"));
  return file.parent_path();
}

absl::Status StartDetached(const std::vector<std::string>& arguments,
                           absl::Span<const int> descriptors) {
  ASSIGN_OR_RETURN(const fs::path program, FindFullClient());
  // The child could tell nobody.
  if (access(program.c_str(), X_OK) != 0) return FileError("run", program);
  ASSIGN_OR_RETURN(const File null, File::Open("/dev/null", O_RDWR));
  std::vector<int> kept = {null.fd(), null.fd()};
  kept.insert(kept.end(), descriptors.begin(), descriptors.end());
  const pid_t child = fork();
  if (child < 0) return FileError("start", program);
  if (child == 0) {
    // After a second fork it is nobody's child, and cannot gain a terminal.
    if (setsid() < 0 || fork() != 0) _exit(0);
    ShedInheritance(kept);
    Exec(program, arguments, {}).IgnoreError();
    _exit(1);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return absl::OkStatus();
}

}  // namespace modcast
