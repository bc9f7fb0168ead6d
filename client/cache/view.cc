#include "client/cache/view.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include "base/text.h"
#include "client/cache/prefix_links.h"
#include "client/cache/view_note.h"
#include "release/names.h"

namespace modcast {
namespace {

// The time of this file is when a view or a layer last became current.
constexpr char kSince[] = ".modcast/since";
// That of this one is when a view's units were last to be checked again.
constexpr char kDoubted[] = ".modcast/doubted";
// This one is there while a view has all of its files.
constexpr char kComplete[] = ".modcast/complete";
// A marker is a symlink to this, or to the id of the boot that wrote it.
constexpr char kSynced[] = "synced";

const std::string& BootId() {
  // Without an id, nothing unsynced is trusted by the next agent.
  static const auto* const kId =
      new std::string(Trim(ReadFile("/proc/sys/kernel/random/boot_id")
                               .value_or(TemporarySibling("").string())));
  return *kId;
}

}  // namespace

View::View(const CacheLayout& layout, ViewPlan plan)
    : layout_(layout),
      plan_(std::move(plan)),
      view_(Placement::InPrefix(
          layout.views() / plan_.spec().ViewName(release_id()),
          plan_.target().interpreter.Name())),
      layer_(Placement::InPrefix(layout.layers() / plan_.layer_name(),
                                 plan_.target().interpreter.Name())),
      states_(plan_.units().size()),
      growth_(Unit::kMostBesideBytes * (2 * plan_.units().size() + 32)),
      runnable_(layout),
      virtual_env_(layout, plan_, view_, layer_),
      lacking_(plan_.file_unit_count()) {}

absl::StatusOr<std::shared_ptr<View>> View::Open(const CacheLayout& layout,
                                                 ReleasePtr release,
                                                 const ViewSpec& spec) {
  std::shared_ptr<View> view(
      new View(layout, ViewPlan(std::move(release), spec)));
  const ViewPlan& plan = view->plan_;
  const bool is_new = !Exists(view->view_.data);
  RETURN_IF_ERROR(layout.CreateDirectories());
  for (const Placement* home : {&view->view_, &view->layer_}) {
    RETURN_IF_ERROR(MakeDirectories(home->site));
    RETURN_IF_ERROR(MakeDirectories(home->data / kBookkeeping));
    RETURN_IF_ERROR(WrittenFiles::SetStateDirectory(home->data, spec.state));
  }
  RETURN_IF_ERROR(ViewNote::Of(plan).Write(view->view_.data));
  RETURN_IF_ERROR(RemoveFile(view->view_.data / kComplete));
  RETURN_IF_ERROR(view->virtual_env_.Create());
  std::set<std::string> stand_ins;
  for (const Distribution& each : plan.selection().release().distributions()) {
    stand_ins.insert(each.scripts.begin(), each.scripts.end());
  }
  for (const size_t unit : plan.All()) {
    // A new view gets its links to the layer as they are wanted.
    if (is_new && !plan.units()[unit].members.empty()) continue;
    const State state = view->MarkedState(unit);
    if (state == State::kAbsent || !view->IsChecked(unit)) continue;
    RETURN_IF_ERROR(view->Link(unit));
    view->SetState(unit, state);
    for (const std::string& name : plan.units()[unit].scripts)
      stand_ins.erase(name);
  }
  RETURN_IF_ERROR(view->virtual_env_.AddStandIns(
      std::vector(stand_ins.begin(), stand_ins.end())));
  RETURN_IF_ERROR(view->virtual_env_.LinkData());
  return view;
}

bool View::HasBeenUsed() const { return Exists(view_.data / kDoubted); }

fs::path View::Current(const CacheLayout& layout, const ViewSpec& spec) {
  std::error_code absent;
  return layout.views() /
         fs::read_symlink(layout.current() / spec.SeriesKey(), absent);
}

absl::Status View::Doubt(const fs::path& unopened) {
  return TouchFile(unopened / kDoubted);
}

absl::Status View::Doubt() {
  RETURN_IF_ERROR(Doubt(view_.data));
  for (const size_t unit : plan_.AllFiles()) {
    if (!plan_.units()[unit].members.empty()) SetState(unit, State::kAbsent);
  }
  return absl::OkStatus();
}

absl::Status View::DoubtUnlessCurrent() {
  return Current(layout_, plan_.spec()) == view_.data ? absl::OkStatus()
                                                      : Doubt();
}

absl::Status View::MakeCurrent() {
  const absl::MutexLock lock(&current_mu_);
  const fs::path last = Current(layout_, plan_.spec());
  if (last == view_.data && HasBeenUsed()) return absl::OkStatus();
  const absl::StatusOr<ViewNote> note = ViewNote::Read(last);
  if (!note.ok() || note->layer != plan_.layer_name()) {
    RETURN_IF_ERROR(TouchFile(layer_.data / kSince));
  }
  RETURN_IF_ERROR(TouchFile(view_.data / kSince));
  RETURN_IF_ERROR(Doubt());
  return ReplaceSymlink(layout_.current() / plan_.spec().SeriesKey(),
                        view_.data.filename());
}

bool View::IsComplete() {
  const absl::MutexLock lock(&states_mu_);
  return lacking_ == 0;
}

void View::SetState(size_t unit, State state) {
  const absl::MutexLock lock(&states_mu_);
  const bool had = states_[unit].exchange(state) != State::kAbsent;
  if (had == Has(unit) || unit >= plan_.file_unit_count()) return;
  if (had ? lacking_++ == 0 : --lacking_ == 0) {
    const fs::path mark = view_.data / kComplete;
    // Without it, processes only go on asking.
    (had ? RemoveFile(mark) : TouchFile(mark)).IgnoreError();
  }
}

Placement View::PlacementOf(size_t unit) const {
  // Only projects have scripts and data, so those always go in the layer.
  Placement placement = layer_;
  if (!plan_.units()[unit].in_layer) placement.site = view_.site;
  return placement;
}

fs::path View::MarkerOf(size_t unit) const {
  return HomeOf(unit).data / kBookkeeping / plan_.units()[unit].key;
}

std::vector<bool> View::Usable() const {
  std::vector<bool> present(states_.size());
  for (size_t i = 0; i < present.size(); ++i) present[i] = Has(i);
  return plan_.Usable(std::move(present));
}

absl::StatusOr<bool> View::Look(size_t unit) {
  if (Has(unit)) return true;
  const State state = MarkedState(unit);
  if (state == State::kAbsent) return false;
  if (!IsChecked(unit) && !Check(unit)) {
    Distrust(unit);
    return false;
  }
  RETURN_IF_ERROR(Link(unit));
  RETURN_IF_ERROR(virtual_env_.LinkData());
  SetState(unit, state);
  return true;
}

View::State View::MarkedState(size_t unit) const {
  if (plan_.units()[unit].members.empty()) return State::kSynced;
  std::error_code absent;
  const fs::path marker = fs::read_symlink(MarkerOf(unit), absent);
  if (marker == kSynced) return State::kSynced;
  return marker == BootId() ? State::kUnsynced : State::kAbsent;
}

bool View::IsChecked(size_t unit) const {
  return plan_.units()[unit].members.empty() ||
         TimeOf(MarkerOf(unit)) >= TimeOf(view_.data / kDoubted);
}

bool View::Check(size_t unit) const {
  const fs::path marker = MarkerOf(unit);
  if (!ServedFiles::CheckAndRenew(marker, PlacementOf(unit),
                                  TimeOf(HomeOf(unit).data / kSince)))
    return false;
  utimensat(AT_FDCWD, marker.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return true;
}

absl::Status View::Link(size_t unit) {
  const Unit& planned = plan_.units()[unit];
  if (planned.in_layer) {
    const fs::path layer = layer_.site.lexically_relative(view_.site);
    for (const std::string& entry : planned.entries) {
      const fs::path link = view_.site / entry;
      if (IsMetadataName(entry)) {
        RETURN_IF_ERROR(LinkAsDirectory(layer_.site / entry, link));
      } else if (symlink((layer / entry).c_str(), link.c_str()) != 0 &&
                 errno != EEXIST) {
        return FileError("create", link);
      }
    }
  }
  return virtual_env_.AddScripts(planned.scripts);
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
  SetState(unit, State::kAbsent);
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
      const fs::path marker = MarkerOf(unit);
      // Its time still says when the unit was checked.
      const timespec checked = absl::ToTimespec(TimeOf(marker));
      RETURN_IF_ERROR(ReplaceSymlink(marker, kSynced));
      utimensat(AT_FDCWD, marker.c_str(), std::array{checked, checked}.data(),
                AT_SYMLINK_NOFOLLOW);
    }
  }
  return absl::OkStatus();
}

}  // namespace modcast
