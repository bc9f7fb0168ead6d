#ifndef MODCAST_CLIENT_CACHE_VIEW_H_
#define MODCAST_CLIENT_CACHE_VIEW_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "client/cache/cache_layout.h"
#include "client/cache/runnable_files.h"
#include "client/cache/view_plan.h"
#include "client/cache/virtual_env.h"

namespace modcast {

// A release on disk, as far as it has been laid out. The view is a
// virtual environment's prefix; projects are in a layer of the same shape, and
// the view links to them. Thread-safe.
//
// A source tree's unchanged files are checked and copied again for each
// release. A link to a shared directory would send `../config.yaml` to the
// wrong release, and moving a directory out of an older view would take it from
// whoever still has that path.
class View {
 public:
  static absl::StatusOr<std::shared_ptr<View>> Open(const CacheLayout& layout,
                                                    ReleasePtr release,
                                                    const ViewSpec& spec);

  const ViewPlan& plan() const { return plan_; }
  const Digest& release_id() const { return plan_.selection().release().id(); }
  // As programs see it.
  const Placement& placement() const { return view_; }
  const Placement& layer() const { return layer_; }
  // The one of those two that has the marker of `unit`.
  const Placement& HomeOf(size_t unit) const {
    return plan_.units()[unit].in_layer ? layer_ : view_;
  }
  // Where the files of `unit` really are.
  Placement PlacementOf(size_t unit) const;
  // Is the same for views that share the files of `unit`.
  fs::path MarkerOf(size_t unit) const;

  VirtualEnv& virtual_env() { return virtual_env_; }

  // Makes this the view that its owner's new processes use, unless it is. That
  // stands for an installation: each unit is checked again before it is next
  // used, and what was not in use until now gets the present time.
  absl::Status MakeCurrent() ABSL_LOCKS_EXCLUDED(current_mu_);
  // The view that was last made current among those of `spec`.
  static fs::path Current(const CacheLayout& layout, const ViewSpec& spec);
  // Has each unit checked again before it is next used.
  absl::Status Doubt();
  absl::Status DoubtUnlessCurrent();
  static absl::Status Doubt(const fs::path& unopened);
  // Whether it has ever been made current, or doubted.
  bool HasBeenUsed() const;

  // False if someone has deleted the view or its layer: open it again.
  bool IsOnDisk() const {
    return Exists(view_.site) && Exists(layer_.site) &&
           Exists(view_.data / "pyvenv.cfg");
  }

  bool Has(size_t unit) const { return states_[unit] != State::kAbsent; }
  // Whether it has all of its files.
  bool IsComplete() ABSL_LOCKS_EXCLUDED(states_mu_);
  // For each unit, whether it is here with all that it needs.
  std::vector<bool> Usable() const;

  // Looks on disk for `unit`, which another view may have laid out, and links
  // to it if it is there as it was served. Returns Has(unit).
  absl::StatusOr<bool> Look(size_t unit);
  // Records that `unit` is whole, until the next reboot.
  absl::Status Mark(size_t unit);
  // Has `unit` checked and laid out again when it is next wanted.
  void Distrust(size_t unit);
  bool has_been_repaired() const { return repairs_ > 0; }
  // Distrusts those of `units` that have a script or a start-up file that
  // has been deleted or cut short.
  void DistrustIfCut(absl::Span<const size_t> units);
  // Flushes the file system, so that what is here is trusted after a reboot.
  absl::Status Sync();
  bool IsSynced() const;

  // The most that this view has added to the cache since the last call.
  uint64_t TakeGrowth() { return growth_.exchange(0); }

 private:
  enum class State : uint8_t { kAbsent, kUnsynced, kSynced };

  View(const CacheLayout& layout, ViewPlan plan);

  State MarkedState(size_t unit) const;
  // Whether `unit` has been checked since this view was last doubted.
  bool IsChecked(size_t unit) const;
  bool Check(size_t unit) const;
  absl::Status Link(size_t unit);
  void SetState(size_t unit, State state) ABSL_LOCKS_EXCLUDED(states_mu_);

  const CacheLayout layout_;
  const ViewPlan plan_;
  const Placement view_;
  const Placement layer_;
  std::vector<std::atomic<State>> states_;
  std::atomic<uint64_t> repairs_ = 0;
  std::atomic<uint64_t> growth_;
  RunnableFiles runnable_;
  VirtualEnv virtual_env_;
  absl::Mutex current_mu_;
  absl::Mutex states_mu_;
  size_t lacking_ ABSL_GUARDED_BY(states_mu_);  // Of the plan's AllFiles().
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIEW_H_
