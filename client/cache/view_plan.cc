#include "client/cache/view_plan.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/reachable.h"
#include "client/cache/cache_layout.h"
#include "release/encoding.h"
#include "release/names.h"

namespace modcast {
namespace {

std::string UnitKey(const Unit& unit) {
  Encoder out("modcast group 1");
  for (const Unit::Member& member : unit.members) {
    out.Hash(member.files.digest);
    out.Hash(member.bytecode.digest);
  }
  return CacheKey(std::move(out).Finish());
}

// Python goes on without these if they fail, so they are fetched beforehand.
bool RunsAtStartup(const std::string& entry) {
  return IsStartupFile(entry) || TopLevelName(entry) == "sitecustomize";
}

}  // namespace

uint64_t Unit::MostOnDisk() const {
  constexpr uint64_t kOwnFiles = 5;       // For each member.
  constexpr uint64_t kMostForCode = 512;  // It is in a pack.
  uint64_t most = size;
  for (const Member& member : members) {
    most += kMostBesideBytes * (member.files.count + kOwnFiles) +
            kMostForCode * member.bytecode.count;
  }
  return most;
}

ViewPlan::ViewPlan(ReleasePtr release, ViewSpec spec)
    : selection_(std::move(release), spec.target.interpreter),
      spec_(std::move(spec)) {
  for (const Distribution* distribution : selection_.distributions()) {
    if (!code_units_.contains(distribution)) AddCodeUnit(*distribution);
  }
  AddMetadataAndNeeds();
  AddTestBytecode();
  for (Unit& unit : units_) unit.key = UnitKey(unit);
  AssignToLayer();
}

void ViewPlan::AddCodeUnit(const Distribution& first) {
  const size_t unit = units_.size();
  units_.push_back({.in_layer = true});
  code_units_[&first] = unit;
  for (std::vector<const Distribution*> queue = {&first}; !queue.empty();) {
    const Distribution& next = *queue.back();
    queue.pop_back();
    for (const std::string& entry : next.entries) {
      if (names_.contains(TopLevelName(entry))) continue;
      for (const Distribution* other :
           selection_.Providers(TopLevelName(entry))) {
        if (code_units_.try_emplace(other, unit).second) queue.push_back(other);
      }
    }
    AddMember(
        unit,
        {next.name, next.files, TreeFor(next.bytecode, target().bytecode)},
        next.entries);
    std::ranges::copy(next.scripts, std::back_inserter(units_[unit].scripts));
    if (next.kind != Distribution::Kind::kProject) {
      units_[unit].in_layer = false;
    }
  }
  std::vector<std::string>& entries = units_[unit].entries;
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  if (std::ranges::any_of(entries, RunsAtStartup)) startup_.push_back(unit);
}

void ViewPlan::AddMember(size_t unit, Unit::Member member,
                         absl::Span<const std::string> entries) {
  if (member.files.count == 0) return;
  units_[unit].size += member.files.size + member.bytecode.size;
  units_[unit].members.push_back(std::move(member));
  for (const std::string& entry : entries) {
    units_[unit].entries.push_back(entry);
    names_[TopLevelName(entry)] = unit;
  }
}

void ViewPlan::AddMetadataAndNeeds() {
  // Source code may open any non-Python entry beside it. One unit stands for
  // them all, to keep the number of edges linear.
  const size_t all_data = units_.size();
  units_.emplace_back();
  for (const Distribution* distribution : selection_.distributions()) {
    const size_t unit = code_units_.at(distribution);
    for (const Distribution* required :
         selection_.Requirements(*distribution)) {
      units_[unit].needs.push_back(code_units_.at(required));
    }
    // A top-level library counts as data, but may be a module too.
    if (distribution->kind != Distribution::Kind::kProject) {
      units_[unit].needs.push_back(all_data);
    }
    if (distribution->kind == Distribution::Kind::kData) {
      units_[all_data].needs.push_back(unit);
    }
    const std::string& entry = distribution->metadata_entry;
    if (entry.empty() || names_.contains(entry)) continue;
    units_[unit].needs.push_back(units_.size());
    units_.push_back({.in_layer = true});
    AddMember(units_.size() - 1,
              {distribution->name + "/metadata", distribution->metadata,
               Node::EmptyDirectory()},
              {entry});
  }
}

void ViewPlan::AddTestBytecode() {
  first_of_tests_ = units_.size();
  for (const Distribution* distribution : selection_.distributions()) {
    const Node code = TreeFor(distribution->test_bytecode, target().bytecode);
    if (code.count == 0) continue;
    const size_t owner = code_units_.at(distribution);
    if (!units_[owner].tests) {
      units_[owner].tests = units_.size();
      units_.push_back({.in_layer = true});
    }
    Unit& tests = units_[*units_[owner].tests];
    tests.size += code.size;
    tests.members.push_back(
        {distribution->name + "/tests", Node::EmptyDirectory(), code});
  }
}

void ViewPlan::AssignToLayer() {
  // A project that needs something in the view must be beside it there, for the
  // sake of paths such as $ORIGIN/../other.
  std::vector<bool> in_layer;
  for (const Unit& unit : units_) in_layer.push_back(unit.in_layer);
  in_layer = Usable(std::move(in_layer));
  Encoder out("modcast layer 1");
  EncodeTarget(target(), out);
  for (size_t i = 0; i < units_.size(); ++i) units_[i].in_layer = in_layer[i];
  for (const Distribution* distribution : selection_.distributions()) {
    if (distribution->kind != Distribution::Kind::kProject) continue;
    out.Hash(distribution->metadata.digest);
    out.Hash(distribution->files.digest);
    out.Hash(TreeFor(distribution->bytecode, target().bytecode).digest);
  }
  layer_name_ = spec_.LayerPrefix() + CacheKey(std::move(out).Finish());
}

std::vector<size_t> ViewPlan::ForName(const std::string& name) const {
  const auto it = names_.find(name);
  if (it == names_.end()) return {};
  return {it->second};
}

std::vector<size_t> ViewPlan::ForScript(const std::string& script) const {
  for (const Distribution* distribution : selection_.distributions()) {
    if (std::ranges::binary_search(distribution->scripts, script)) {
      return {code_units_.at(distribution)};
    }
  }
  return {};
}

std::vector<size_t> ViewPlan::ForProject(const std::string& entry) const {
  std::vector<size_t> found;
  for (const Distribution* owner : selection_.Providers(entry)) {
    // Metadata in a source tree does not say what it describes.
    if (owner->kind != Distribution::Kind::kProject) return AllFiles();
    found.push_back(code_units_.at(owner));
  }
  return found;
}

std::vector<size_t> ViewPlan::ForMetadata(const std::string& project) const {
  // A prefix may match a few too many, which costs only time.
  const std::string prefix = NormalizeProjectName(project);
  std::vector<size_t> found;
  for (const auto& [name, unit] : names_) {
    if (IsMetadataName(name) &&
        NormalizeProjectName(name).starts_with(prefix)) {
      found.push_back(unit);
    }
  }
  return found;
}

std::vector<size_t> ViewPlan::MetadataOf(size_t unit) const {
  std::vector<size_t> found = units_[unit].needs;
  std::erase_if(found, [&](size_t needed) {
    const std::vector<std::string>& entries = units_[needed].entries;
    return entries.size() != 1 || !IsMetadataName(entries[0]);
  });
  return found;
}

std::vector<size_t> ViewPlan::All() const {
  std::vector<size_t> all(units_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<size_t> ViewPlan::AllFiles() const {
  std::vector<size_t> units = All();
  units.resize(first_of_tests_);
  return units;
}

std::vector<size_t> ViewPlan::Closure(const std::vector<size_t>& units) const {
  return Reachable(units,
                   [&](size_t unit) -> auto& { return units_[unit].needs; });
}

std::vector<bool> ViewPlan::Usable(std::vector<bool> present) const {
  std::vector<size_t> lacking;
  std::vector<std::vector<size_t>> needed_by(units_.size());
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    if (!present[unit]) lacking.push_back(unit);
    for (const size_t needed : units_[unit].needs) {
      needed_by[needed].push_back(unit);
    }
  }
  const auto dependents = [&](size_t unit) -> auto& { return needed_by[unit]; };
  for (const size_t unit : Reachable(lacking, dependents)) {
    present[unit] = false;
  }
  return present;
}

}  // namespace modcast
