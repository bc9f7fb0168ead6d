#include "client/cache/view_spec.h"

#include <utility>

#include "client/cache/cache_layout.h"

namespace modcast {

void EncodeTarget(const Target& target, Encoder& out) {
  out.String(target.interpreter.extension_suffix);
  out.Number(target.interpreter.glibc_minor);
  out.Number(target.bytecode.magic);
  out.Number(target.bytecode.optimize);
}

std::string ViewSpec::SeriesKey() const {
  Encoder out("modcast view series 1");
  EncodeTarget(target, out);
  out.String(owner);
  // An environment has several names for its interpreter.
  out.String(python.parent_path().native());
  out.String(state.native());
  return CacheKey(std::move(out).Finish()).substr(0, 16);
}

std::string ViewSpec::ViewName(const Digest& release) const {
  // The release's id leads, for whoever reads a traceback.
  return absl::StrCat(release.ShortHex(), "-",
                      CacheKey(release.bytes()).substr(0, 12), "-",
                      SeriesKey());
}

std::string ViewSpec::LayerPrefix() const {
  return CacheKey(owner + state.native()).substr(0, 16) + "-";
}

}  // namespace modcast
