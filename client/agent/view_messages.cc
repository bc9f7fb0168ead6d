#include "client/agent/view_messages.h"

#include <gnu/libc-version.h>

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "release/names.h"

namespace modcast {
namespace {

// Lists are joined by "/", which no name holds.
void Append(std::string& list, absl::string_view item) {
  absl::StrAppend(&list, list.empty() ? "" : "/", item);
}

bool IsImportable(absl::string_view name) {
  return !absl::StrContains(name, '.');
}

}  // namespace

absl::StatusOr<Target> ReadTarget(const Message& request) {
  Target target;
  ASSIGN_OR_RETURN(
      target.interpreter,
      Interpreter::Parse(request.Get("suffix"), gnu_get_libc_version()));
  if (!absl::SimpleAtoi(request.Get("magic"), &target.bytecode.magic) ||
      !absl::SimpleAtoi(request.Get("optimize"), &target.bytecode.optimize)) {
    return Invalid("the request does not say what bytecode its sender runs");
  }
  return target;
}

void WriteTarget(const Target& target, Message& request) {
  request.Add("suffix", target.interpreter.extension_suffix)
      .Add("magic", absl::StrCat(target.bytecode.magic))
      .Add("optimize", absl::StrCat(target.bytecode.optimize));
}

absl::StatusOr<std::vector<size_t>> ReadWantedGroups(const Message& request,
                                                     View& view) {
  const ViewPlan& plan = view.plan();
  if (request.Has("present")) {
    std::vector<size_t> groups = plan.All();
    for (const size_t group : groups)
      RETURN_IF_ERROR(view.Look(group).status());
    const std::vector<bool> usable = view.Usable();
    std::erase_if(groups, [&](size_t group) { return !usable[group]; });
    return groups;
  }
  if (request.Has("module")) {
    RETURN_IF_ERROR(plan.selection().CheckFits(request.Get("module")));
    return plan.ForName(request.Get("module"));
  }
  if (request.Has("script")) return plan.ForScript(request.Get("script"));
  if (request.Has("project")) return plan.ForProject(request.Get("project"));
  if (request.Has("metadata")) return plan.ForMetadata(request.Get("metadata"));
  return plan.AllFiles();
}

void DescribeView(const CacheLayout& layout, const View& view, Message& reply) {
  const ViewPlan& plan = view.plan();
  const std::vector<bool> usable = view.Usable();
  std::vector<size_t> ready = plan.AllFiles();
  const bool complete =
      std::erase_if(ready, [&](size_t group) { return !usable[group]; }) == 0;
  DescribeReady(plan, ready, reply);

  std::string pending;
  for (const auto& [name, group] : plan.names()) {
    if (!usable[group] && IsImportable(name)) Append(pending, name);
  }
  // Asking for one of these gives the error that explains it.
  for (const auto& [name, distribution] : plan.selection().unfit()) {
    if (IsImportable(name)) Append(pending, name);
  }
  std::string tests;
  for (const Group& group : plan.groups()) {
    if (!group.tests || !usable[*group.tests]) continue;
    Append(tests, group.key);
    Append(tests, plan.groups()[*group.tests].key);
  }
  reply.Add("pending", pending)
      .Add("tests", tests)
      .Add("complete", complete ? "1" : "")
      .Add("startup", plan.ForStartup().empty() ? "" : "1")
      .Add("site", view.placement().site.native())
      .Add("layer", view.layer().site.native())
      .Add("scripts", view.placement().scripts.native())
      .Add("indexes", layout.indexes().native())
      .Add("bytecode", layout.bytecode().native());
}

void DescribeReady(const ViewPlan& plan, absl::Span<const size_t> groups,
                   Message& reply) {
  std::string ready;
  for (const size_t index : groups) {
    const Group& group = plan.groups()[index];
    for (const std::string& entry : group.entries) {
      if (!IsImportable(TopLevelName(entry))) continue;
      Append(ready, TopLevelName(entry));
      Append(ready, group.key);
    }
  }
  reply.Add("ready", ready);
}

}  // namespace modcast
