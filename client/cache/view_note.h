#ifndef MODCAST_CLIENT_CACHE_VIEW_NOTE_H_
#define MODCAST_CLIENT_CACHE_VIEW_NOTE_H_

#include <string>
#include <vector>

#include "client/cache/view_plan.h"

namespace modcast {

// What a view says of itself on disk, so that its files can be accounted for.
struct ViewNote {
  static ViewNote Of(const ViewPlan& plan);
  static absl::StatusOr<ViewNote> Read(const fs::path& view);
  absl::Status Write(const fs::path& view) const;

  // Notes that a view has been used now.
  static void Touch(const fs::path& view);
  static absl::Time LastUsed(const fs::path& view);

  Digest release;
  ViewSpec spec;  // In a view that 0.1.0 made, only its target is set.
  std::string layer;
  std::vector<std::string> files;  // Its indexes, packs and trees, by name.
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIEW_NOTE_H_
