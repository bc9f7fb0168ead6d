#include "client/launch/python.h"

#include <sys/stat.h>

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/subprocess.h"
#include "client/launch/inheritance.h"

namespace modcast {
namespace {

fs::path OutsideView(const fs::path& python) {
  std::error_code ignored;
  return IsInView(python)
             ? fs::read_symlink(python.parent_path() / "python", ignored)
             : python;
}

absl::StatusOr<std::string> Ask(const std::string& command) {
  constexpr char kScript[] =
      "import sys, posix, _imp, _frozen_importlib_external as e;"
      "print('', _imp.extension_suffixes()[0], "
      "posix.confstr('CS_GNU_LIBC_VERSION')[6:],"
      " int.from_bytes(e.MAGIC_NUMBER, 'little'), sys.executable, sep='\\0', "
      "end='')";
  const absl::StatusOr<CommandResult> result =
      RunCommand({command, "-I", "-S", "-c", kScript}, ToolEnvironment());
  if (!result.ok()) {
    return Invalid(result.status().message(), "; name a Python with --python");
  }
  return result->exit_code == 0 ? result->output : "";
}

absl::StatusOr<Python> ParseAnswer(const std::string& command,
                                   const std::string& answer) {
  // A wrapper may have printed something first.
  const std::vector<std::string> fields = absl::StrSplit(answer, '\0');
  Python python;
  if (fields.size() != 5 || !absl::SimpleAtoi(fields[3], &python.magic)) {
    return Invalid(command,
                   " is not a working CPython 3; name one with --python");
  }
  ASSIGN_OR_RETURN(python.interpreter,
                   Annotate(Interpreter::Parse(fields[1], fields[2]), command));
  python.executable = OutsideView(fields[4]);
  return python;
}

}  // namespace

bool IsInView(const fs::path& program) {
  return Exists(program.parent_path().parent_path() / ".modcast/variables");
}

absl::StatusOr<Python> Python::Probe(const std::string& command) {
  ASSIGN_OR_RETURN(const std::string answer, Ask(command));
  return ParseAnswer(command, answer);
}

absl::StatusOr<Python> Python::Recall(const fs::path& program,
                                      const fs::path& directory) {
  if (!Exists(program)) return Probe(program);  // Which says what is wrong.
  const std::string path =
      OutsideView(fs::absolute(program).lexically_normal());
  struct stat info{};
  stat(path.c_str(), &info);
  const std::string stamp = absl::StrCat(info.st_ino, " ", info.st_ctim.tv_sec,
                                         " ", info.st_ctim.tv_nsec, "\n");
  const fs::path kept = directory / Digest::Of(path).ShortHex();
  if (const std::string answer = ReadFile(kept).value_or("");
      answer.starts_with(stamp)) {
    absl::StatusOr<Python> python = ParseAnswer(path, answer);
    if (python.ok() && python->executable == path) return python;
  }
  ASSIGN_OR_RETURN(const std::string answer, Ask(path));
  ASSIGN_OR_RETURN(Python python, ParseAnswer(path, answer));
  // A wrapper may start another interpreter tomorrow.
  if (python.executable == path && MakeDirectories(directory).ok()) {
    ReplaceFile(kept, stamp + answer).IgnoreError();
  }
  return python;
}

Environment ToolEnvironment() {
  Environment environment = CurrentEnvironment();
  environment.erase(kReleaseVariable);
  environment.erase("PYTHONPATH");
  if (environment.erase(kPrefixVariable) > 0) environment.erase("VIRTUAL_ENV");
  environment["MODCAST_AUTO"] = "0";
  return environment;
}

}  // namespace modcast
