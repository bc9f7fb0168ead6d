#include <string>

#include "base/subprocess.h"
#include "client/cli/changes.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/remote/remote_trees.h"

namespace modcast {
namespace {

// Saves a file of a release. Leaves `copy` empty if there is none.
absl::Status SaveFile(Server& server, const Release& release,
                      const std::string& path, const fs::path& copy) {
  ASSIGN_OR_RETURN(const File file,
                   File::Open(copy, O_WRONLY | O_CREAT | O_TRUNC));
  v1::GetSourceRequest request;
  request.set_ref(release.id().Hex());
  request.set_path(path);
  const absl::Status status =
      server.GetSource(request, [&](const v1::GetSourceResponse& response) {
        return file.Write(response.data());
      });
  return absl::IsNotFound(status) || absl::IsFailedPrecondition(status)
             ? absl::OkStatus()
             : status;
}

absl::Status PrintPatch(Server& server, const Release& before,
                        const Release& after, const std::string& path) {
  ASSIGN_OR_RETURN(const ScopedDirectory scratch, ScopedDirectory::Create());
  const fs::path old_copy = scratch.path() / "a";
  const fs::path new_copy = scratch.path() / "b";
  RETURN_IF_ERROR(SaveFile(server, before, path, old_copy));
  RETURN_IF_ERROR(SaveFile(server, after, path, new_copy));
  ASSIGN_OR_RETURN(const CommandResult result,
                   RunCommand({"diff", "-u", "--label=a/" + path,
                               "--label=b/" + path, old_copy, new_copy},
                              CurrentEnvironment()));
  if (result.exit_code > 1) return absl::InternalError(result.output);
  PrintBytes(result.output);
  return absl::OkStatus();
}

}  // namespace

absl::Status DiffCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved before,
                   context.ResolveRef(*server, arguments.ref));
  ASSIGN_OR_RETURN(const Resolved after,
                   context.ResolveRef(*server, arguments.other_ref));
  RemoteTrees trees(*server, {before.release, after.release});
  ASSIGN_OR_RETURN(const auto changes,
                   ListChanges(before.release.get(), *after.release, &trees));
  for (const report::Change& change : changes) {
    arguments.json ? PrintJson(change) : PrintLine(FormatChange(change));
    if (arguments.patch && change.has_path()) {
      RETURN_IF_ERROR(
          PrintPatch(*server, *before.release, *after.release, change.path()));
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
