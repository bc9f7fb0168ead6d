#include "client/launch/installation.h"

#include "base/subprocess.h"

namespace modcast {
namespace {

absl::StatusOr<fs::path> FindPart(const char* part) {
  ASSIGN_OR_RETURN(const fs::path program, OwnExecutable());
  fs::path path = program.parent_path().parent_path() / part;
  if (Exists(path)) return path;
  return absl::FailedPreconditionError(
      path.string() +
      " is missing; install modcast again, or link to its bin/modcast in place "
      "of a copy");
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

}  // namespace modcast
