#include "absl/strings/match.h"
#include "client/cli/command.h"

namespace modcast {
namespace {

struct CatOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref)->required();
    flags.Word("MODULE", name, "A dotted name, or a path")->required();
  }

  std::string ref;
  std::string name;
};

absl::Status CatCommand(const Context& context, const CatOptions& options) {
  const std::string& name = options.name;
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveRef(*server, options.ref));
  const auto print = [&](bool as_module) {
    v1::GetSourceRequest request;
    request.set_ref(resolved.release->id().Hex());
    as_module ? request.set_name(name)
              : request.set_path(fs::path(name).lexically_normal());
    return server->GetSource(request,
                             [](const v1::GetSourceResponse& response) {
                               PrintBytes(response.data());
                               return absl::OkStatus();
                             });
  };
  if (absl::StrContains(name, '/')) return print(/*as_module=*/false);
  // "six.py" and "LICENSE" could be either.
  absl::Status status = print(/*as_module=*/true);
  const bool absent =
      absl::IsNotFound(status) || absl::IsInvalidArgument(status);
  return absent && print(/*as_module=*/false).ok() ? absl::OkStatus() : status;
}

const Command kCat("cat", Task::kInspect,
                   "Print a module or a file of a release",
                   "modcast cat prod@41 mylib.tax", CatCommand);

}  // namespace
}  // namespace modcast
