#include <array>

#include "client/cli/command.h"
#include "client/remote/remote_trees.h"
#include "release/lookup.h"

namespace modcast {
namespace {

struct LsOptions {
  void Declare(Flags& flags) {
    flags.Ref(ref);
    flags.Word("PATH", path, "In site-packages; . for the top");
    flags.Switch("-R,--recursive", recursive, "List all that is below it");
  }

  std::string ref;
  std::string path;
  bool recursive = false;
};

void ListDistributions(const Release& release, bool json) {
  constexpr std::array kKinds = {"project", "source", "data"};
  Rows rows = {{"NAME", "VERSION", "KIND", "SIZE", "TAG", "PROVIDES"}};
  for (const Distribution& distribution : release.distributions()) {
    const uint64_t size = distribution.files.size + distribution.metadata.size;
    const char* kind = kKinds[static_cast<size_t>(distribution.kind)];
    const auto& tags = distribution.tags;
    if (!json) {
      rows.push_back({distribution.name, distribution.version, kind,
                      FormatBytes(size), tags.empty() ? "" : tags.back(),
                      Abridge(distribution.entries)});
      continue;
    }
    const auto copy = [](const std::vector<std::string>& from, auto* to) {
      to->Add(from.begin(), from.end());
    };
    report::Distribution report;
    report.set_name(distribution.name);
    report.set_version(distribution.version);
    report.set_kind(kind);
    report.set_size(static_cast<double>(size));
    copy(tags, report.mutable_tags());
    copy(distribution.requirements, report.mutable_requirements());
    copy(distribution.entries, report.mutable_entries());
    copy(distribution.scripts, report.mutable_scripts());
    PrintJson(report);
  }
  if (!json) PrintTable(rows);
}

void PrintEntry(absl::string_view path, const Node& node, bool json) {
  constexpr std::array kKinds = {"file", "executable", "symlink", "directory"};
  if (!json) {
    return PrintLine(absl::StrCat(path, node.is_directory() ? "/" : "",
                                  node.is_symlink() ? " -> " : "",
                                  node.target));
  }
  report::Entry report;
  report.set_path(std::string(path));
  report.set_kind(kKinds[static_cast<size_t>(node.kind)]);
  report.set_size(static_cast<double>(node.size));
  if (node.is_file()) report.set_digest(node.digest.Hex());
  if (node.is_symlink()) report.set_target(node.target);
  PrintJson(report);
}

absl::Status LsCommand(const Context& context, const LsOptions& options) {
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveRef(*server, options.ref));
  if (options.path.empty() && !options.recursive) {
    ListDistributions(*resolved.release, context.json);
    return absl::OkStatus();
  }
  RemoteTrees trees(*server, {resolved.release});
  ASSIGN_OR_RETURN(const auto entries, ListPath(*resolved.release, options.path,
                                                options.recursive, trees));
  for (const auto& [path, node] : entries) PrintEntry(path, node, context.json);
  return absl::OkStatus();
}

const Command kLs("ls", Task::kInspect,
                  "List a release's distributions, or the files at a path",
                  "modcast ls prod mylib/templates", LsCommand);

}  // namespace
}  // namespace modcast
