#include "client/cache/view.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/text.h"
#include "client/cache/eviction.h"

namespace modcast {
namespace {

constexpr char kMarkers[] = ".modcast";
// A marker is a symlink to this, or to the id of the boot that wrote it.
constexpr char kSynced[] = "synced";

const std::string& BootId() {
  // Without an id, nothing unsynced is trusted by the next agent.
  static const auto* const kId =
      new std::string(Trim(ReadFile("/proc/sys/kernel/random/boot_id")
                               .value_or(TemporarySibling("").string())));
  return *kId;
}

Placement PrefixAt(const fs::path& prefix, const Interpreter& interpreter) {
  return {.site = prefix / "lib" / interpreter.Name() / "site-packages",
          .scripts = prefix / "bin",
          .data = prefix};
}

// Moves `from` to `to` in one step. What was at `to` is left at `from`, or
// gone.
absl::Status Replace(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return absl::OkStatus();
  // With nothing at `to`, the exchange would hide why that failed.
  const absl::Status failure = FileError("create", to);
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(),
                   RENAME_EXCHANGE) == 0
             ? absl::OkStatus()
             : failure;
}

// Moves files one by one, since projects share directories such as bin.
absl::Status MergeInto(const fs::path& from, const fs::path& to) {
  RETURN_IF_ERROR(MakeDirectories(to));
  ASSIGN_OR_RETURN(const auto entries, ListDirectory(from));
  for (const fs::directory_entry& entry : entries) {
    const fs::path target = to / entry.path().filename();
    RETURN_IF_ERROR(IsDirectory(entry) ? MergeInto(entry, target)
                                       : Rename(entry, target));
  }
  return absl::OkStatus();
}

}  // namespace

View::View(const CacheLayout& layout, ViewPlan plan)
    : plan_(std::move(plan)),
      view_(PrefixAt(
          layout.views() / ViewPlan::ViewName(release_id(), plan_.target()),
          plan_.target().interpreter)),
      layer_(PrefixAt(layout.layers() / plan_.layer_name(),
                      plan_.target().interpreter)),
      states_(plan_.units().size()),
      growth_(Unit::kMostBesideBytes * (plan_.units().size() + 8)),
      runnable_(layout) {}

absl::StatusOr<std::shared_ptr<View>> View::Open(const CacheLayout& layout,
                                                 ReleasePtr release,
                                                 const Target& target) {
  std::shared_ptr<View> view(
      new View(layout, ViewPlan(std::move(release), target)));
  const bool is_new = !Exists(view->view_.data);
  RETURN_IF_ERROR(layout.CreateDirectories());
  for (const Placement* home : {&view->view_, &view->layer_}) {
    RETURN_IF_ERROR(MakeDirectories(home->site));
    RETURN_IF_ERROR(MakeDirectories(home->data / kMarkers));
  }
  RETURN_IF_ERROR(ViewNote::Of(view->plan_).Write(view->view_.data));
  for (const size_t unit : view->plan_.All()) {
    // A new view gets its links to the layer as they are wanted.
    if (is_new && !view->plan_.units()[unit].members.empty()) continue;
    ASSIGN_OR_RETURN(view->states_[unit], view->LinkIfMarked(unit));
  }
  RETURN_IF_ERROR(view->LinkPrefix());
  return view;
}

Placement View::PlacementOf(size_t unit) const {
  // Only projects have scripts and data, so those always go in the layer.
  Placement placement = layer_;
  if (!plan_.units()[unit].in_layer) placement.site = view_.site;
  return placement;
}

fs::path View::MarkerOf(size_t unit) const {
  const Unit& planned = plan_.units()[unit];
  return (planned.in_layer ? layer_ : view_).data / kMarkers / planned.key;
}

std::vector<bool> View::Usable() const {
  std::vector<bool> present(states_.size());
  for (size_t i = 0; i < present.size(); ++i) present[i] = Has(i);
  return plan_.Usable(std::move(present));
}

absl::StatusOr<bool> View::Look(size_t unit) {
  if (Has(unit)) return true;
  ASSIGN_OR_RETURN(const State state, LinkIfMarked(unit));
  if (state == State::kAbsent) return false;
  if (!plan_.units()[unit].members.empty()) RETURN_IF_ERROR(LinkPrefix());
  states_[unit] = state;
  return true;
}

absl::StatusOr<View::State> View::LinkIfMarked(size_t unit) const {
  const Unit& planned = plan_.units()[unit];
  std::error_code absent;
  const fs::path marker = planned.members.empty()
                              ? kSynced
                              : fs::read_symlink(MarkerOf(unit), absent);
  if (marker != kSynced && marker != BootId()) return State::kAbsent;
  if (planned.in_layer) {
    for (const std::string& entry : planned.entries) {
      RETURN_IF_ERROR(LinkToLayer(layer_.site / entry));
    }
  }
  return marker == kSynced ? State::kSynced : State::kUnsynced;
}

absl::Status View::LinkToLayer(const fs::path& in_layer) const {
  const fs::path link = view_.data / in_layer.lexically_relative(layer_.data);
  const fs::path target = in_layer.lexically_relative(link.parent_path());
  if (symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST) {
    return absl::OkStatus();
  }
  return FileError("create", link);
}

absl::Status View::LinkPrefix() const {
  // The view has its own lib and markers; those links fail, as they should.
  for (const fs::path& directory : {layer_.data, layer_.data / "lib"}) {
    ASSIGN_OR_RETURN(const auto entries, ListDirectory(directory));
    for (const fs::directory_entry& entry : entries) {
      RETURN_IF_ERROR(LinkToLayer(entry));
    }
  }
  return absl::OkStatus();
}

absl::Status View::MoveIn(size_t unit, const Placement& staged) {
  const Placement home = PlacementOf(unit);
  for (const std::string& entry : plan_.units()[unit].entries) {
    RETURN_IF_ERROR(Replace(staged.site / entry, home.site / entry));
  }
  if (Exists(staged.scripts)) {
    RETURN_IF_ERROR(MergeInto(staged.scripts, home.scripts));
  }
  if (Exists(staged.data)) RETURN_IF_ERROR(MergeInto(staged.data, home.data));
  return absl::OkStatus();
}

absl::Status View::Mark(size_t unit) {
  growth_ += plan_.units()[unit].MostOnDisk();
  RETURN_IF_ERROR(ReplaceSymlink(MarkerOf(unit), BootId()));
  return Look(unit).status();
}

void View::Distrust(size_t unit) {
  ++repairs_;
  const fs::path marker = MarkerOf(unit);
  if (unlink(marker.c_str()) == 0) {
    // Or a power cut could bring it back, to vouch for files that were not
    // flushed.
    const auto markers = File::Open(marker.parent_path(), O_RDONLY);
    if (markers.ok()) markers->Sync().IgnoreError();
  }
  states_[unit] = State::kAbsent;
}

void View::DistrustIfCut(absl::Span<const size_t> units) {
  for (const size_t unit : units) {
    // Another view may have laid it out since this one was opened.
    if (Look(unit).value_or(false) &&
        !runnable_.AreIntact(plan_.units()[unit], PlacementOf(unit))) {
      Distrust(unit);
    }
  }
}

bool View::IsSynced() const {
  return std::ranges::none_of(
      states_, [](State state) { return state == State::kUnsynced; });
}

absl::Status View::Sync() {
  const uint64_t repairs = repairs_;
  std::vector<size_t> unsynced = plan_.All();
  std::erase_if(unsynced,
                [&](size_t unit) { return states_[unit] != State::kUnsynced; });
  if (unsynced.empty()) return absl::OkStatus();
  // One flush for all, where an fsync for each file would take minutes.
  ASSIGN_OR_RETURN(const File directory, File::Open(view_.data, O_RDONLY));
  if (syncfs(directory.fd()) != 0) return FileError("sync", view_.data);
  for (const size_t unit : unsynced) {
    // What was laid out again meanwhile may not have been flushed.
    if (repairs_ != repairs) return Sync();
    State expected = State::kUnsynced;
    if (states_[unit].compare_exchange_strong(expected, State::kSynced)) {
      RETURN_IF_ERROR(ReplaceSymlink(MarkerOf(unit), kSynced));
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
