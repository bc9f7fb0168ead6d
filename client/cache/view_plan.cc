#include "client/cache/view_plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/cache/cache_layout.h"
#include "release/encoding.h"
#include "release/names.h"

namespace modcast {
namespace {

void EncodeTarget(const Target& target, Encoder& out) {
  out.String(target.interpreter.extension_suffix);
  out.Number(target.interpreter.glibc_minor);
  out.Number(target.bytecode.magic);
  out.Number(target.bytecode.optimize);
}

std::string GroupKey(const Group& group) {
  Encoder out("modcast group 1");
  for (const Group::Member& member : group.members) {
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

uint64_t Group::MostOnDisk() const {
  constexpr uint64_t kOwnFiles = 4;       // For each member.
  constexpr uint64_t kMostForCode = 512;  // It is in a pack.
  uint64_t most = size;
  for (const Member& member : members) {
    most += kMostBesideBytes * (member.files.count + kOwnFiles) +
            kMostForCode * member.bytecode.count;
  }
  return most;
}

ViewPlan::ViewPlan(ReleasePtr release, const Target& target)
    : selection_(std::move(release), target.interpreter), target_(target) {
  for (const Distribution* distribution : selection_.distributions()) {
    if (!code_groups_.contains(distribution)) AddCodeGroup(*distribution);
  }
  AddMetadataAndNeeds();
  AddTestBytecode();
  for (Group& group : groups_) group.key = GroupKey(group);
  AssignToLayer();
}

std::string ViewPlan::ViewName(const Digest& release, const Target& target) {
  Encoder out("modcast view 1");
  out.Hash(release);
  EncodeTarget(target, out);
  // The release's id leads, for whoever reads a traceback.
  return absl::StrCat(release.ShortHex(), "-",
                      CacheKey(std::move(out).Finish()).substr(0, 20));
}

void ViewPlan::AddCodeGroup(const Distribution& first) {
  const size_t group = groups_.size();
  groups_.push_back({.in_layer = true});
  code_groups_[&first] = group;
  for (std::vector<const Distribution*> queue = {&first}; !queue.empty();) {
    const Distribution& next = *queue.back();
    queue.pop_back();
    for (const std::string& entry : next.entries) {
      if (names_.contains(TopLevelName(entry))) continue;
      for (const Distribution* other :
           selection_.Providers(TopLevelName(entry))) {
        if (code_groups_.try_emplace(other, group).second)
          queue.push_back(other);
      }
    }
    AddMember(group,
              {next.name, next.files, TreeFor(next.bytecode, target_.bytecode)},
              next.entries);
    if (next.kind != Distribution::Kind::kProject) {
      groups_[group].in_layer = false;
    }
  }
  std::vector<std::string>& entries = groups_[group].entries;
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
  if (std::ranges::any_of(entries, RunsAtStartup)) startup_.push_back(group);
}

void ViewPlan::AddMember(size_t group, Group::Member member,
                         absl::Span<const std::string> entries) {
  if (member.files.count == 0) return;
  groups_[group].size += member.files.size + member.bytecode.size;
  groups_[group].members.push_back(std::move(member));
  for (const std::string& entry : entries) {
    groups_[group].entries.push_back(entry);
    names_[TopLevelName(entry)] = group;
  }
}

void ViewPlan::AddMetadataAndNeeds() {
  // Source code may open any non-Python entry beside it. One group stands for
  // them all, to keep the number of edges linear.
  const size_t all_data = groups_.size();
  groups_.emplace_back();
  for (const Distribution* distribution : selection_.distributions()) {
    const size_t group = code_groups_.at(distribution);
    for (const Distribution* required :
         selection_.Requirements(*distribution)) {
      groups_[group].needs.push_back(code_groups_.at(required));
    }
    // A top-level library counts as data, but may be a module too.
    if (distribution->kind != Distribution::Kind::kProject) {
      groups_[group].needs.push_back(all_data);
    }
    if (distribution->kind == Distribution::Kind::kData) {
      groups_[all_data].needs.push_back(group);
    }
    const std::string& entry = distribution->metadata_entry;
    if (entry.empty() || names_.contains(entry)) continue;
    groups_[group].needs.push_back(groups_.size());
    groups_.push_back({.in_layer = true});
    AddMember(groups_.size() - 1,
              {distribution->name + "/metadata", distribution->metadata,
               Node::EmptyDirectory()},
              {entry});
  }
}

void ViewPlan::AddTestBytecode() {
  first_of_tests_ = groups_.size();
  for (const Distribution* distribution : selection_.distributions()) {
    const Node code = TreeFor(distribution->test_bytecode, target_.bytecode);
    if (code.count == 0) continue;
    const size_t owner = code_groups_.at(distribution);
    if (!groups_[owner].tests) {
      groups_[owner].tests = groups_.size();
      groups_.push_back({.in_layer = true});
    }
    Group& tests = groups_[*groups_[owner].tests];
    tests.size += code.size;
    tests.members.push_back(
        {distribution->name + "/tests", Node::EmptyDirectory(), code});
  }
}

void ViewPlan::AssignToLayer() {
  // A project that needs something in the view must be beside it there, for the
  // sake of paths such as $ORIGIN/../other.
  std::vector<bool> in_layer;
  for (const Group& group : groups_) in_layer.push_back(group.in_layer);
  in_layer = Usable(std::move(in_layer));
  Encoder out("modcast layer 1");
  EncodeTarget(target_, out);
  for (size_t i = 0; i < groups_.size(); ++i) groups_[i].in_layer = in_layer[i];
  for (const Distribution* distribution : selection_.distributions()) {
    if (distribution->kind != Distribution::Kind::kProject) continue;
    out.Hash(distribution->metadata.digest);
    out.Hash(distribution->files.digest);
    out.Hash(TreeFor(distribution->bytecode, target_.bytecode).digest);
  }
  layer_name_ = CacheKey(std::move(out).Finish());
}

std::vector<size_t> ViewPlan::ForName(const std::string& name) const {
  const auto it = names_.find(name);
  if (it == names_.end()) return {};
  return {it->second};
}

std::vector<size_t> ViewPlan::ForScript(const std::string& script) const {
  for (const Distribution* distribution : selection_.distributions()) {
    if (std::ranges::binary_search(distribution->scripts, script)) {
      return {code_groups_.at(distribution)};
    }
  }
  return {};
}

std::vector<size_t> ViewPlan::ForProject(const std::string& entry) const {
  std::vector<size_t> found;
  for (const Distribution* owner : selection_.Providers(entry)) {
    // Metadata in a source tree does not say what it describes.
    if (owner->kind != Distribution::Kind::kProject) return AllFiles();
    found.push_back(code_groups_.at(owner));
  }
  return found;
}

std::vector<size_t> ViewPlan::ForMetadata(const std::string& project) const {
  // A prefix may match a few too many, which costs only time.
  const std::string prefix = NormalizeProjectName(project);
  std::vector<size_t> found;
  for (const auto& [name, group] : names_) {
    if (IsMetadataName(name) &&
        NormalizeProjectName(name).starts_with(prefix)) {
      found.push_back(group);
    }
  }
  return found;
}

std::vector<size_t> ViewPlan::All() const {
  std::vector<size_t> all(groups_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<size_t> ViewPlan::AllFiles() const {
  std::vector<size_t> groups = All();
  groups.resize(first_of_tests_);
  return groups;
}

std::vector<size_t> ViewPlan::Closure(absl::Span<const size_t> groups) const {
  std::vector<size_t> closure;
  std::vector<bool> seen(groups_.size());
  const auto add = [&](size_t group) {
    if (!seen[group]) closure.push_back(group);
    seen[group] = true;
  };
  // Each root's needs come before the next root, which is the order of use.
  size_t next = 0;
  for (const size_t root : groups) {
    for (add(root); next < closure.size(); ++next) {
      for (const size_t needed : groups_[closure[next]].needs) add(needed);
    }
  }
  return closure;
}

std::vector<bool> ViewPlan::Usable(std::vector<bool> present) const {
  std::vector<size_t> lacking;
  std::vector<std::vector<size_t>> needed_by(groups_.size());
  for (size_t group = 0; group < groups_.size(); ++group) {
    if (!present[group]) lacking.push_back(group);
    for (const size_t needed : groups_[group].needs) {
      needed_by[needed].push_back(group);
    }
  }
  while (!lacking.empty()) {
    const size_t group = lacking.back();
    lacking.pop_back();
    for (const size_t dependent : needed_by[group]) {
      if (present[dependent]) lacking.push_back(dependent);
      present[dependent] = false;
    }
  }
  return present;
}

}  // namespace modcast
