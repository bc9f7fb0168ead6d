#ifndef MODCAST_CLIENT_REMOTE_DOWNLOAD_H_
#define MODCAST_CLIENT_REMOTE_DOWNLOAD_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "client/remote/preload.h"
#include "client/remote/server.h"
#include "release/digest.h"

namespace modcast {

struct WantedBundle {
  Digest tree;
  std::optional<Digest> base;
};

// Is given the next bytes of the bundle at `index`, and told if they end it.
using BundleConsumer = absl::FunctionRef<absl::Status(
    size_t index, absl::string_view bytes, bool last)>;

// Streams bundles of `release`, in order. A stream that is cut resumes, on the
// next server if need be, for as long as it makes progress. OK only if all the
// bundles ended. Leading ones are taken from `preload`, if that is not null and
// has them.
absl::Status DownloadBundles(Server& server, const Digest& release,
                             absl::Span<const WantedBundle> bundles,
                             Preload* preload, BundleConsumer consume);

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_DOWNLOAD_H_
