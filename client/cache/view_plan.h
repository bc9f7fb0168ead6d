#ifndef MODCAST_CLIENT_CACHE_VIEW_PLAN_H_
#define MODCAST_CLIENT_CACHE_VIEW_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "client/cache/view_spec.h"
#include "release/selection.h"

namespace modcast {

// What is laid out in one step: the code of the distributions that share
// top-level names, the bytecode of their tests, or one project's metadata.
struct Unit {
  // More than a file, link or directory takes on disk beside its bytes.
  static constexpr uint64_t kMostBesideBytes = 5 << 10;

  struct Member {
    // Stays the same from one version of it to the next.
    std::string slot;
    Node files;
    Node bytecode;
  };

  // With its index and the records of its trees.
  uint64_t MostOnDisk() const;

  std::vector<Member> members;       // May be empty: then it only has needs.
  std::vector<std::string> entries;  // Its names in site-packages.
  std::vector<std::string> scripts;  // Its names in bin.
  std::vector<size_t> needs;         // What must be on disk with it.
  std::optional<size_t> tests;       // The unit of its tests' bytecode.
  uint64_t size = 0;
  // Whether its files are in the layer, and the view only links to them.
  bool in_layer = false;
  std::string key;  // Names its content.
};

// How a release is laid out in one view. Units are named by position.
class ViewPlan {
 public:
  ViewPlan(ReleasePtr release, ViewSpec spec);

  const Selection& selection() const { return selection_; }
  const ViewSpec& spec() const { return spec_; }
  const Target& target() const { return spec_.target; }
  const std::vector<Unit>& units() const { return units_; }
  // An owner's releases that have the same projects share a layer.
  const std::string& layer_name() const { return layer_name_; }

  // The unit that has each top-level name (see TopLevelName).
  const absl::flat_hash_map<std::string, size_t>& names() const {
    return names_;
  }

  // These return no unit if there is no such thing.
  std::vector<size_t> ForName(const std::string& name) const;
  std::vector<size_t> ForScript(const std::string& script) const;
  // The code of the project whose metadata is in the directory `entry`.
  std::vector<size_t> ForProject(const std::string& entry) const;
  // The metadata of one project, or for "" of all.
  std::vector<size_t> ForMetadata(const std::string& project) const;
  // The metadata of the projects whose code is `unit`.
  std::vector<size_t> MetadataOf(size_t unit) const;
  // The units with .pth or .start files, or a sitecustomize.
  const std::vector<size_t>& ForStartup() const { return startup_; }
  std::vector<size_t> All() const;
  // All but tests' bytecode, which a program can do without.
  std::vector<size_t> AllFiles() const;
  size_t file_unit_count() const {
    return first_of_tests_;
  }  // They come first.

  // `units`, then all that they need.
  std::vector<size_t> Closure(const std::vector<size_t>& units) const;
  // For each unit, whether all of its closure is `present`.
  std::vector<bool> Usable(std::vector<bool> present) const;

 private:
  void AddCodeUnit(const Distribution& first);
  void AddMember(size_t unit, Unit::Member member,
                 absl::Span<const std::string> entries);
  void AddMetadataAndNeeds();
  void AddTestBytecode();
  void AssignToLayer();

  Selection selection_;
  ViewSpec spec_;
  std::vector<Unit> units_;
  absl::flat_hash_map<const Distribution*, size_t> code_units_;
  absl::flat_hash_map<std::string, size_t> names_;
  size_t first_of_tests_ = 0;  // Their units come last.
  std::vector<size_t> startup_;
  std::string layer_name_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIEW_PLAN_H_
