#include "client/remote/download.h"

#include "base/compression.h"
#include "release/bundle.h"

namespace modcast {

absl::Status DownloadBundles(Server& server, const Digest& release,
                             absl::Span<const WantedBundle> bundles,
                             Preload* preload, BundleConsumer consume) {
  constexpr size_t kBundlesPerCall = 20'000;
  size_t next = 0;
  uint64_t segments = 0;  // Those that have come of the bundle at `next`.
  const auto take = [&](absl::string_view frame) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string bytes, Decompress(frame, kSegmentSize));
    const bool last = bytes.size() < kSegmentSize;
    RETURN_IF_ERROR(consume(next, bytes, last));
    next += last;
    segments = last ? 0 : segments + 1;
    return absl::OkStatus();
  };
  while (preload != nullptr && next < bundles.size() && !bundles[next].base) {
    const std::optional<std::string> frame =
        preload->Take(bundles[next].tree, segments);
    if (!frame) break;
    RETURN_IF_ERROR(take(*frame));
  }
  while (next < bundles.size()) {
    v1::GetSourceRequest request;
    request.set_ref(release.Hex());
    for (const WantedBundle& bundle : bundles.subspan(next, kBundlesPerCall)) {
      v1::GetSourceRequest::Tree& tree = *request.add_trees();
      tree.set_digest(std::string(bundle.tree.bytes()));
      if (bundle.base) tree.set_base(std::string(bundle.base->bytes()));
    }
    request.mutable_trees(0)->set_skip_segments(segments);
    const size_t end = next + request.trees_size();
    bool advanced = false;
    const absl::Status status = server.GetSource(
        request, [&](const v1::GetSourceResponse& response) -> absl::Status {
          if (next == end) return DataLoss("a download is too long");
          advanced = true;
          return take(response.segment());
        });
    if (absl::IsUnavailable(status) && advanced) continue;
    RETURN_IF_ERROR(status);
    if (next != end) return DataLoss("a download ended early");
  }
  return absl::OkStatus();
}

}  // namespace modcast
