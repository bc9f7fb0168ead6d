#ifndef MODCAST_CLIENT_CACHE_VIRTUAL_ENV_H_
#define MODCAST_CLIENT_CACHE_VIRTUAL_ENV_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/environment.h"
#include "client/cache/view_plan.h"
#include "client/cache/written_files.h"

namespace modcast {

// What makes a view a virtual environment: all of its prefix but the release's
// entries in site-packages. Thread-safe.
class VirtualEnv {
 public:
  // When Configure() replaces the variables that were saved before.
  enum class Saving : uint8_t {
    kIfAbsent,
    kLatest,   // Unless those were saved for good.
    kForGood,  // Someone is given the Python, to start at any time.
  };

  // Does no I/O. `plan` must outlive it.
  VirtualEnv(CacheLayout layout, const ViewPlan& plan, Placement view,
             Placement layer)
      : layout_(std::move(layout)),
        plan_(plan),
        view_(std::move(view)),
        layer_(std::move(layer)) {}

  // Makes pyvenv.cfg, the interpreter's links and `var`.
  absl::Status Create() ABSL_LOCKS_EXCLUDED(mu_);
  // Has its Python activate the modcast that is in `bootstrap`, with
  // `variables` if it is started with none. Also links to what the
  // interpreter's own environment has outside site-packages, for the sake of
  // the packages there.
  absl::Status Configure(const fs::path& bootstrap,
                         const Environment& variables, Saving saving)
      ABSL_LOCKS_EXCLUDED(mu_);
  bool IsConfigured() const;

  // Installs `scripts`, which have arrived in the layer.
  absl::Status AddScripts(absl::Span<const std::string> scripts)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Puts a program that fetches it in the place of each.
  absl::Status AddStandIns(absl::Span<const std::string> scripts)
      ABSL_LOCKS_EXCLUDED(mu_);
  // Links to the data files that have arrived in the layer.
  absl::Status LinkData() ABSL_LOCKS_EXCLUDED(mu_);
  // Tells all views of the layer that more have arrived.
  absl::Status NoteNewData() const;

 private:
  std::string Shebang() const;
  absl::Status LinkOwnPrefix() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const CacheLayout layout_;
  const ViewPlan& plan_;
  const Placement view_;
  const Placement layer_;
  absl::Mutex mu_;
  // What Configure() and LinkData() last went by.
  fs::path bootstrap_ ABSL_GUARDED_BY(mu_);
  uintmax_t arrivals_ ABSL_GUARDED_BY(mu_) = 0;
  absl::Time own_prefix_time_ ABSL_GUARDED_BY(mu_) = absl::InfinitePast();
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIRTUAL_ENV_H_
