#include "client/agent/view_messages.h"

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "client/launch/inheritance.h"
#include "release/names.h"
#include "release/record.h"

namespace modcast {
namespace {

bool IsImportable(absl::string_view name) {
  return !absl::StrContains(name, '.');
}

// The manifest does not say where a project has data files, but its RECORD
// does.
std::vector<size_t> UnitsWithData(const View& view, const std::string& path) {
  const std::string wanted = path + "/";
  std::vector<size_t> units;
  for (const Distribution* project : view.plan().selection().distributions()) {
    const std::string& entry = project->metadata_entry;
    if (entry.empty()) continue;
    const std::string record =
        ReadFile(view.placement().site / entry / "RECORD").value_or("");
    if (!absl::StrContains(record, "../")) continue;
    const auto is_wanted = [&](const std::string& file) {
      return file.starts_with("../") &&
             ((fs::path(kSiteInPrefix) / file).lexically_normal().native() +
              "/")
                 .starts_with(wanted);
    };
    if (std::ranges::none_of(RecordedPaths(record), is_wanted)) continue;
    for (const size_t unit : view.plan().ForProject(entry))
      units.push_back(unit);
  }
  return units;
}

}  // namespace

absl::StatusOr<std::vector<size_t>> WantedUnits(const RequireRequest& request,
                                                View& view) {
  const ViewPlan& plan = view.plan();
  if (request.present) {
    std::vector<size_t> units = plan.All();
    for (const size_t unit : units) RETURN_IF_ERROR(view.Look(unit).status());
    const std::vector<bool> usable = view.Usable();
    std::erase_if(units, [&](size_t unit) { return !usable[unit]; });
    return units;
  }
  if (request.module) {
    RETURN_IF_ERROR(plan.selection().CheckFits(*request.module));
    return plan.ForName(*request.module);
  }
  if (request.entry)
    return plan.ForName(std::string(TopLevelName(*request.entry)));
  if (request.data) return UnitsWithData(view, *request.data);
  if (request.script) return plan.ForScript(*request.script);
  if (request.project) return plan.ForProject(*request.project);
  if (request.metadata) return plan.ForMetadata(*request.metadata);
  return plan.AllFiles();
}

void DescribeView(const CacheLayout& layout, const View& view,
                  const Sender& sender, const Settings& settings,
                  ViewReply& reply) {
  const ViewPlan& plan = view.plan();
  const std::vector<bool> usable = view.Usable();
  std::vector<size_t> ready = plan.AllFiles();
  reply.complete =
      std::erase_if(ready, [&](size_t unit) { return !usable[unit]; }) == 0;
  reply.ready = ReadyNames(plan, ready);

  for (const auto& [name, unit] : plan.names()) {
    if (!usable[unit] && IsImportable(name)) reply.pending.push_back(name);
  }
  // Asking for one of these gives the error that explains it.
  for (const auto& [name, distribution] : plan.selection().unfit()) {
    if (IsImportable(name)) reply.pending.push_back(name);
  }
  for (const Unit& unit : plan.units()) {
    if (!unit.tests || !usable[*unit.tests]) continue;
    reply.tests.push_back(unit.key);
    reply.tests.push_back(plan.units()[*unit.tests].key);
  }
  reply.startup = !plan.ForStartup().empty();
  reply.site = view.placement().site;
  reply.layer = view.layer().site;
  reply.prefix = view.placement().data;
  reply.owner = plan.spec().owner;
  reply.state = plan.spec().state;
  reply.indexes = layout.indexes();
  reply.bytecode = layout.bytecode();
  reply.trace = settings.trace;
  reply.frugal = settings.fetch == FetchMode::kUsed;
  reply.env.merge(
      ActivateEnvironment(sender.env, plan.spec().python, reply.prefix));
}

Names ReadyNames(const ViewPlan& plan, absl::Span<const size_t> units) {
  Names ready;
  for (const size_t index : units) {
    const Unit& unit = plan.units()[index];
    for (const std::string& entry : unit.entries) {
      if (!IsImportable(TopLevelName(entry))) continue;
      ready.emplace_back(TopLevelName(entry));
      ready.emplace_back(unit.key);
    }
  }
  return ready;
}

}  // namespace modcast
