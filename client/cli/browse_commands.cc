#include <array>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "client/remote/remote_trees.h"
#include "release/path_listing.h"

namespace modcast {
namespace {

void ListDistributions(const Release& release, bool json) {
  constexpr std::array kKinds = {"project", "source", "data"};
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "VERSION", "KIND", "SIZE", "TAG", "PROVIDES"}};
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

}  // namespace

absl::Status LsCommand(const Context& context) {
  const Arguments& arguments = context.arguments;
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveRef(*server, arguments.ref));
  if (arguments.name.empty() && !arguments.recursive) {
    ListDistributions(*resolved.release, arguments.json);
    return absl::OkStatus();
  }
  RemoteTrees trees(*server, {resolved.release});
  ASSIGN_OR_RETURN(
      const auto entries,
      ListPath(*resolved.release, arguments.name, arguments.recursive, trees));
  for (const auto& [path, node] : entries)
    PrintEntry(path, node, arguments.json);
  return absl::OkStatus();
}

absl::Status CatCommand(const Context& context) {
  const std::string& name = context.arguments.name;
  if (!IsUtf8(name)) return Invalid("'", name, "' is not UTF-8");
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const Resolved resolved,
                   context.ResolveRef(*server, context.arguments.ref));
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

}  // namespace modcast
