#include "client/publish/python.h"

#include <gnu/libc-version.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/subprocess.h"

namespace modcast {

absl::StatusOr<Python> Python::Probe(const std::string& command) {
  constexpr char kScript[] =
      "import sys, _imp, _frozen_importlib_external as e;"
      "print('', _imp.extension_suffixes()[0],"
      " int.from_bytes(e.MAGIC_NUMBER, 'little'), sys.executable, sep='\\0', "
      "end='')";
  const absl::StatusOr<CommandResult> result =
      RunCommand({command, "-I", "-S", "-c", kScript}, ToolEnvironment());
  if (!result.ok()) {
    return Invalid(result.status().message(), "; name a Python with --python");
  }
  // A wrapper may have printed something first.
  const std::vector<std::string> fields = absl::StrSplit(result->output, '\0');
  Python python;
  if (result->exit_code != 0 || fields.size() != 4 ||
      !absl::SimpleAtoi(fields[2], &python.magic)) {
    return Invalid(command,
                   " is not a working CPython 3; name one with --python");
  }
  ASSIGN_OR_RETURN(
      python.interpreter,
      Annotate(Interpreter::Parse(fields[1], gnu_get_libc_version()), command));
  python.executable = fields[3];
  return python;
}

Environment ToolEnvironment() {
  Environment environment = CurrentEnvironment();
  environment.erase("MODCAST_RELEASE");
  environment.erase("PYTHONPATH");
  environment["MODCAST_AUTO"] = "0";
  return environment;
}

}  // namespace modcast
