#ifndef MODCAST_BASE_SUBPROCESS_H_
#define MODCAST_BASE_SUBPROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/file.h"

namespace modcast {

// Where the shell would find `name` with the PATH of `environment`.
std::optional<fs::path> FindProgram(const std::string& name,
                                    const Environment& environment);

// The file that this process was started from.
absl::StatusOr<fs::path> OwnExecutable();

// Replaces this process. Returns only if that failed.
absl::Status Exec(const fs::path& program,
                  const std::vector<std::string>& arguments,
                  const Environment& environment);

// A child whose standard input and output are pipes to this process.
// Destruction closes them and waits for it.
class Subprocess {
 public:
  // With `capture_errors`, standard error joins standard output.
  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(
      const std::vector<std::string>& command, const Environment& environment,
      bool capture_errors);
  ~Subprocess() { Wait(); }

  const File& input() const { return input_; }
  const File& output() const { return output_; }
  void CloseInput() { input_ = File(); }

  // The exit code, or 128 plus the signal's number.
  int Wait();

 private:
  Subprocess() = default;

  pid_t pid_ = -1;
  int exit_code_ = 0;
  File input_;
  File output_;
};

struct CommandResult {
  int exit_code = 0;
  std::string output;  // Standard output and standard error.
};

// Runs `command` with empty input, to its end.
absl::StatusOr<CommandResult> RunCommand(
    const std::vector<std::string>& command, const Environment& environment);

}  // namespace modcast

#endif  // MODCAST_BASE_SUBPROCESS_H_
