#include "base/subprocess.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace modcast {
namespace {

// The null-terminated array of C strings that exec(3) takes.
class StringArray {
 public:
  explicit StringArray(std::vector<std::string> strings)
      : strings_(std::move(strings)) {}
  explicit StringArray(const Environment& environment) {
    for (const auto& [name, value] : environment) {
      strings_.push_back(absl::StrCat(name, "=", value));
    }
  }

  char* const* get() {
    for (std::string& text : strings_) pointers_.push_back(text.data());
    pointers_.push_back(nullptr);
    return pointers_.data();
  }

 private:
  std::vector<std::string> strings_;
  std::vector<char*> pointers_;
};

struct Pipe {
  File read;
  File write;
};

absl::StatusOr<Pipe> MakePipe(const std::string& program) {
  const std::string name = absl::StrCat("the pipe of ", program);
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return FileError("create", name);
  return Pipe{File(ends[0], name), File(ends[1], name)};
}

}  // namespace

std::optional<fs::path> FindProgram(const std::string& name,
                                    const Environment& environment) {
  if (absl::StrContains(name, '/')) {
    return Exists(name) ? std::optional<fs::path>(name) : std::nullopt;
  }
  const std::string search_path = SearchPath(environment);
  for (const absl::string_view directory : absl::StrSplit(search_path, ':')) {
    const fs::path path =
        fs::path(directory.empty() ? "." : std::string(directory)) / name;
    if (access(path.c_str(), X_OK) == 0 && !IsDirectory(path)) return path;
  }
  return std::nullopt;
}

absl::StatusOr<fs::path> OwnExecutable() {
  std::error_code error;
  fs::path path = fs::read_symlink("/proc/self/exe", error);
  if (error) return FileError("read", "/proc/self/exe", error);
  // The kernel marks a file that has been replaced, as by an upgrade.
  if (Exists(path)) return path;
  return fs::path(std::string(absl::StripSuffix(path.native(), " (deleted)")));
}

absl::Status Exec(const fs::path& program,
                  const std::vector<std::string>& arguments,
                  const Environment& environment) {
  execvpe(program.c_str(), StringArray(arguments).get(),
          StringArray(environment).get());
  return FileError("run", program);
}

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(
    const std::vector<std::string>& command, const Environment& environment,
    bool capture_errors) {
  const std::optional<fs::path> program = FindProgram(command[0], environment);
  if (!program) {
    return NotFound(command[0], ": command not found");
  }
  ASSIGN_OR_RETURN(Pipe input, MakePipe(command[0]));
  ASSIGN_OR_RETURN(Pipe output, MakePipe(command[0]));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
  };
  posix_spawn_file_actions_adddup2(&actions, input.read.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.write.fd(), STDOUT_FILENO);
  if (capture_errors) {
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  std::unique_ptr<Subprocess> child(new Subprocess);
  if (const int error = posix_spawn(&child->pid_, program->c_str(), &actions,
                                    nullptr, StringArray(command).get(),
                                    StringArray(environment).get())) {
    return FileError("run", *program, {error, std::generic_category()});
  }
  child->input_ = std::move(input.write);
  child->output_ = std::move(output.read);
  return child;
}

int Subprocess::Wait() {
  input_ = File();
  output_ = File();
  int status = 0;
  if (pid_ > 0 && TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) == pid_) {
    exit_code_ =
        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  pid_ = -1;
  return exit_code_;
}

absl::StatusOr<CommandResult> RunCommand(
    const std::vector<std::string>& command, const Environment& environment) {
  ASSIGN_OR_RETURN(
      const auto child,
      Subprocess::Start(command, environment, /*capture_errors=*/true));
  child->CloseInput();
  ASSIGN_OR_RETURN(std::string output, child->output().ReadToEnd());
  return CommandResult{child->Wait(), std::move(output)};
}

}  // namespace modcast
