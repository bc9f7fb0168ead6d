#ifndef MODCAST_CLIENT_CACHE_VIEW_SPEC_H_
#define MODCAST_CLIENT_CACHE_VIEW_SPEC_H_

#include <string>

#include "base/file.h"
#include "release/encoding.h"
#include "release/selection.h"

namespace modcast {

// All that decides a view, beside its release.
struct ViewSpec {
  // Is the same for the views that follow one another as a channel moves.
  std::string SeriesKey() const;
  std::string ViewName(const Digest& release) const;
  // What the names of the owner's layers start with.
  std::string LayerPrefix() const;

  Target target;
  // The channel, or for a release that was asked for by id, that id. If another
  // store's channel has the name already, "@" and the store's id follow.
  // Programs can write to their files, so no two owners share any.
  std::string owner;
  fs::path python;  // The interpreter whose own environment is behind the view.
  fs::path state;   // The owner's directory for what outlasts the cache.
};

// As it is in the names of views and layers, and in a view's note.
void EncodeTarget(const Target& target, Encoder& out);

}  // namespace modcast

#endif  // MODCAST_CLIENT_CACHE_VIEW_SPEC_H_
