#include "client/cache/staged_unit.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "client/cache/module_index.h"
#include "client/cache/written_files.h"
#include "release/names.h"
#include "release/validation.h"

namespace modcast {
namespace {

// Moves files one by one, since projects share directories such as bin.
absl::Status MergeInto(const fs::path& from, const fs::path& to,
                       WrittenFiles& written) {
  RETURN_IF_ERROR(MakeDirectories(to));
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(from));
  for (const fs::directory_entry& entry : entries) {
    const fs::path target = to / entry.path().filename();
    if (IsDirectory(entry)) {
      RETURN_IF_ERROR(MergeInto(entry, target, written));
    } else {
      RETURN_IF_ERROR(written.Save(target));
      RETURN_IF_ERROR(Rename(entry, target));
    }
  }
  return absl::OkStatus();
}

}  // namespace

StagedUnit::StagedUnit(const CacheLayout& layout, std::shared_ptr<View> view,
                       size_t unit)
    : layout_(layout),
      view_(std::move(view)),
      unit_(unit),
      directory_(TemporarySibling(layout.staging() / "")) {
  const Target& target = view_->plan().target();
  for (const Unit::Member& member : planned().members) {
    if (member.files.count > 0) {
      parts_.push_back({.root = member.files, .slot = member.slot});
    }
    if (member.bytecode.count == 0) continue;
    parts_.push_back(
        {.root = member.bytecode,
         .slot = absl::StrCat(member.slot, "/", target.bytecode.magic, "/",
                              target.bytecode.optimize),
         .is_bytecode = true});
  }
}

StagedUnit::~StagedUnit() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

fs::path StagedUnit::StagedPackPath(size_t index) const {
  return directory_ / absl::StrCat("pack-", index);
}

StagedTree::Sharing StagedUnit::SharingWith(const Placement& base) const {
  // A repair: the files go back where they are.
  if (base == view_->PlacementOf(unit_)) return StagedTree::Sharing::kAll;
  // Libraries are most of the bytes, and programs do not edit them. After a
  // swap, the dynamic loader also knows the ones that it has by their inodes.
  return base.data.filename().native().starts_with(
             view_->plan().spec().LayerPrefix())
             ? StagedTree::Sharing::kLibraries
             : StagedTree::Sharing::kNone;
}

absl::StatusOr<StagedTree*> StagedUnit::Begin(size_t index, bool reuse) {
  RETURN_IF_ERROR(MakeDirectories(directory_));
  Part& part = parts_[index];
  std::optional<HeldTree> base;
  if (reuse) base = HeldTrees(layout_).FindNearest(part.root.digest, part.slot);
  const StagedTree::Sharing sharing =
      base ? SharingWith(base->placement) : StagedTree::Sharing::kNone;
  part.staged =
      part.is_bytecode
          ? StagedTree::ForPack(part.root, std::move(base),
                                StagedPackPath(index), layout_)
          : StagedTree::ForFiles(part.root, std::move(base),
                                 Placement::Staged(directory_), sharing);
  return part.staged.get();
}

absl::Status StagedUnit::CheckMembersAgree() const {
  if (planned().members.size() == 1) return absl::OkStatus();
  absl::flat_hash_map<absl::string_view, const Node*> nodes;
  for (const Part& part : parts_) {
    if (part.is_bytecode) continue;
    for (const auto& [path, node] : part.staged->listing()) {
      if (!CanMerge(*nodes.try_emplace(path, &node).first->second, node)) {
        return DataLoss("the release has two different files at " +
                        Printable(DisplayPath(path)));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status StagedUnit::WriteIndex() const {
  const bool has_files = !std::ranges::all_of(parts_, &Part::is_bytecode);
  std::vector<IndexedMember> members;
  for (const Part& part : parts_) {
    const Listing& listing = part.staged->listing();
    // Bytecode that comes with no files is indexed by its own paths.
    if (!part.is_bytecode || !has_files) members.push_back({.files = &listing});
    if (part.is_bytecode) {
      members.back().bytecode = &listing;
      members.back().pack = part.root.digest;
    }
  }
  return ReplaceFileIfDifferent(layout_.indexes() / planned().key,
                                EncodeModuleIndex(members), {.mode = 0444});
}

absl::Status StagedUnit::MoveIn() const {
  const Placement staged = Placement::Staged(directory_);
  const Placement home = view_->PlacementOf(unit_);
  WrittenFiles in_site(layout_, view_->HomeOf(unit_).data);
  for (const std::string& entry : planned().entries) {
    RETURN_IF_ERROR(in_site.CarryOver(home.site / entry, staged.site / entry));
    RETURN_IF_ERROR(RenameOver(staged.site / entry, home.site / entry));
    if (IsMetadataName(entry)) RETURN_IF_ERROR(RemoveRivals(entry));
  }
  if (!Exists(staged.scripts) && !Exists(staged.data)) return absl::OkStatus();
  WrittenFiles in_layer(layout_, view_->layer().data);
  if (Exists(staged.scripts)) {
    RETURN_IF_ERROR(MergeInto(staged.scripts, home.scripts, in_layer));
  }
  if (Exists(staged.data))
    RETURN_IF_ERROR(MergeInto(staged.data, home.data, in_layer));
  return view_->virtual_env().NoteNewData();
}

absl::Status StagedUnit::RemoveRivals(const std::string& entry) const {
  // Only a repair can meet any, and a cold start need not list the directory.
  if (!view_->has_been_repaired()) return absl::OkStatus();
  const auto project = [](const std::string& name) {
    return NormalizeProjectName(name.substr(0, name.find('-')));
  };
  WrittenFiles written(layout_, view_->placement().data);
  for (const fs::path& path : EntriesOf(view_->placement().site)) {
    const std::string name = path.filename();
    if (!IsMetadataName(name) || view_->plan().names().contains(name) ||
        project(name) != project(entry))
      continue;
    RETURN_IF_ERROR(written.Save(path));
    std::error_code error;
    fs::remove_all(path, error);
    if (error) return FileError("remove", path, error);
  }
  return absl::OkStatus();
}

absl::Status StagedUnit::RecordInPrefix() const {
  std::vector<const Listing*> trees;
  bool leaves_site = false;
  for (const Part& part : parts_) {
    if (part.is_bytecode) continue;
    trees.push_back(&part.staged->listing());
    leaves_site |=
        std::ranges::any_of(*trees.back(), [](const ListedNode& item) {
          return !item.path.starts_with(kSiteRoot);
        });
  }
  const Interpreter& interpreter = view_->plan().target().interpreter;
  // Scripts and data files are in the layer, wherever the rest is.
  if (leaves_site && !planned().in_layer) {
    RETURN_IF_ERROR(
        ServedFiles::Record(view_->layer().data / kBookkeeping / planned().key,
                            interpreter, trees));
  }
  return ServedFiles::Record(view_->MarkerOf(unit_), interpreter, trees);
}

absl::Status StagedUnit::Commit() {
  RETURN_IF_ERROR(CheckMembersAgree());
  for (size_t i = 0; i < parts_.size(); ++i) {
    // A pack that was there already, and sound, has not been staged again.
    if (!parts_[i].is_bytecode || !parts_[i].staged->needs_bundle()) continue;
    RETURN_IF_ERROR(Rename(StagedPackPath(i),
                           layout_.bytecode() / parts_[i].root.digest.Hex()));
  }
  RETURN_IF_ERROR(WriteIndex());
  RETURN_IF_ERROR(MoveIn());
  for (const Part& part : parts_) {
    const HeldTree held{
        part.root, part.staged->OwnDirectories(),
        part.is_bytecode ? Placement() : view_->PlacementOf(unit_)};
    RETURN_IF_ERROR(HeldTrees(layout_).Record(part.slot, held));
  }
  RETURN_IF_ERROR(RecordInPrefix());
  // The marker comes last: a crash before it has all of this done again.
  return view_->Mark(unit_);
}

}  // namespace modcast
