#include "base/line_diff.h"
#include "client/cli/changes.h"
#include "client/cli/command.h"
#include "client/remote/remote_trees.h"

namespace modcast {
namespace {

struct DiffOptions {
  void Declare(Flags& flags) {
    flags.Word("OLD", before, "A ref")->required();
    flags.Word("NEW", after, "A ref")->required();
    flags.Switch("-p,--patch", patch, "Show the changed lines too")
        ->excludes("--json");
  }

  std::string before;
  std::string after;
  bool patch = false;
};

// A file of a release, or enough of it to be too large to compare. "" if
// absent.
absl::StatusOr<std::string> ReadStart(Server& server, const Release& release,
                                      const std::string& path) {
  v1::GetSourceRequest request;
  request.set_ref(release.id().Hex());
  request.set_path(path);
  std::string text;
  const absl::Status status =
      server.GetSource(request, [&](const v1::GetSourceResponse& response) {
        text += response.data();
        return text.size() > kMaxDiffSize ? absl::OutOfRangeError("")
                                          : absl::OkStatus();
      });
  if (absl::IsNotFound(status) || absl::IsFailedPrecondition(status) ||
      absl::IsOutOfRange(status))
    return text;
  RETURN_IF_ERROR(status);
  return text;
}

absl::Status PrintPatch(Server& server, const Release& before,
                        const Release& after, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string then, ReadStart(server, before, path));
  ASSIGN_OR_RETURN(const std::string now, ReadStart(server, after, path));
  const std::string hunks = UnifiedDiff(then, now);
  if (hunks.empty()) return absl::OkStatus();
  PrintLine("--- a/" + path);
  PrintLine("+++ b/" + path);
  PrintBytes(hunks);
  return absl::OkStatus();
}

absl::Status DiffCommand(const Context& context, const DiffOptions& options) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved before,
                   context.ResolveRef(*server, options.before));
  ASSIGN_OR_RETURN(const Resolved after,
                   context.ResolveRef(*server, options.after));
  RemoteTrees trees(*server, {before.release, after.release});
  ASSIGN_OR_RETURN(const auto changes,
                   ListChanges(before.release.get(), *after.release, &trees));
  for (const report::Change& change : changes) {
    context.json ? PrintJson(change) : PrintLine(FormatChange(change));
    if (options.patch && change.has_path()) {
      RETURN_IF_ERROR(
          PrintPatch(*server, *before.release, *after.release, change.path()));
    }
  }
  return absl::OkStatus();
}

const Command kDiff("diff", Task::kInspect,
                    "Show what differs between two releases",
                    "modcast diff prod staging --patch", DiffCommand);

}  // namespace
}  // namespace modcast
