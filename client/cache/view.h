#ifndef MODCAST_CLIENT_CACHE_VIEW_H_
#define MODCAST_CLIENT_CACHE_VIEW_H_

#include <atomic>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "client/cache/cache_layout.h"
#include "client/cache/runnable_files.h"
#include "client/cache/view_plan.h"

namespace modcast {

// A release on disk, as far as it has been laid out. The view is shaped like a
// virtual environment's prefix; projects are in a layer of the same shape, and
// the view links to them. Thread-safe.
//
// A source tree's unchanged files are checked and linked again for each
// release. A link to a shared directory would send `../config.yaml` to the
// wrong release, and moving a directory out of an older view would take it from
// whoever still has that path.
class View {
 public:
  static absl::StatusOr<std::shared_ptr<View>> Open(const CacheLayout& layout,
                                                    ReleasePtr release,
                                                    const Target& target);

  const ViewPlan& plan() const { return plan_; }
  const Digest& release_id() const { return plan_.selection().release().id(); }
  // As programs see it.
  const Placement& placement() const { return view_; }
  const Placement& layer() const { return layer_; }
  // Where the files of `unit` really are.
  Placement PlacementOf(size_t unit) const;
  // Is the same for views that share the files of `unit`.
  fs::path MarkerOf(size_t unit) const;

  // False if someone has deleted the view or its layer: open it again.
  bool IsOnDisk() const { return Exists(view_.site) && Exists(layer_.site); }

  bool Has(size_t unit) const { return states_[unit] != State::kAbsent; }
  // For each unit, whether it is here with all that it needs.
  std::vector<bool> Usable() const;

  // Looks on disk for `unit`, which another view may have laid out, and links
  // to it if it is there. Returns Has(unit).
  absl::StatusOr<bool> Look(size_t unit);
  // Moves the files of `unit` in from `staged`, replacing any that are there.
  absl::Status MoveIn(size_t unit, const Placement& staged);
  // Records that `unit` is whole, until the next reboot.
  absl::Status Mark(size_t unit);
  // Has `unit` checked and laid out again when it is next wanted.
  void Distrust(size_t unit);
  // The same, for those of `units` that have a script or a start-up file that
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

  absl::StatusOr<State> LinkIfMarked(size_t unit) const;
  absl::Status LinkPrefix() const;
  absl::Status LinkToLayer(const fs::path& in_layer) const;

  const ViewPlan plan_;
  const Placement view_;
  const Placement layer_;
  std::vector<std::atomic<State>> states_;
  std::atomic<uint64_t> repairs_ = 0;
  std::atomic<uint64_t> growth_;
  RunnableFiles runnable_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIEW_H_
