#include "server/bundles/bundles.h"

#include <malloc.h>

#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "base/compression.h"
#include "server/log/log.h"

namespace modcast {
namespace {

constexpr int kCompressionLevel = 7;

std::string BundleName(const BundleId& bundle) {
  return absl::StrCat("v1-", bundle.tree.digest.Hex(), "-",
                      bundle.base ? bundle.base->digest.Hex() : "whole");
}

std::string SegmentName(const BundleId& bundle, size_t index) {
  return absl::StrCat(BundleName(bundle), "-", index, ".zst");
}

}  // namespace

absl::StatusOr<FramePtr> Bundles::Segment(const BundleId& bundle,
                                          size_t index) {
  const std::string name = SegmentName(bundle, index);
  const auto find = [&] {
    return cache_.IsChecked(name) ? cache_.Find(name) : nullptr;
  };
  if (auto frame = find()) return frame;
  const absl::MutexLock lock(
      &build_locks_[absl::HashOf(name) % build_locks_.size()]);
  if (auto frame = find()) return frame;
  return Build(bundle, index);
}

absl::StatusOr<std::shared_ptr<const BundlePlan>> Bundles::Plan(
    const BundleId& bundle) {
  const std::string name = BundleName(bundle);
  if (auto plan = plans_.Find(name)) return plan;
  ASSIGN_OR_RETURN(BundlePlan plan, BundlePlan::Create(bundle.tree, bundle.base,
                                                       store_.releases()));
  return plans_.Insert(name,
                       std::make_shared<const BundlePlan>(std::move(plan)),
                       bundle.tree.count + 1);
}

absl::StatusOr<FramePtr> Bundles::Build(const BundleId& bundle, size_t index) {
  ASSIGN_OR_RETURN(const auto plan, Plan(bundle));
  if (index >= plan->segment_count())
    return Invalid("a bundle has no segment ", index);
  // The files are a segment's tail, so one round trip can read them afterwards.
  std::vector<BlobRange> ranges;
  size_t file_bytes = 0;
  ASSIGN_OR_RETURN(
      std::string bytes,
      plan->ReadSegment(index, [&](const Digest& digest, uint64_t offset,
                                   size_t size, std::string& out) {
        ranges.push_back({digest, offset, size});
        file_bytes += size;
        out.append(size, '\0');
        return absl::OkStatus();
      }));
  bytes.resize(bytes.size() - file_bytes);
  RETURN_IF_ERROR(store_.blobs().Read(ranges, bytes));
  // What an earlier run left saves the compression, if the store agrees with
  // it.
  const std::string name = SegmentName(bundle, index);
  if (auto frame = cache_.Find(name, bytes)) return frame;
  std::string frame = Compress(bytes, kCompressionLevel);
  // A full disk costs the cache, not the answer.
  if (const auto kept = cache_.Insert(name, frame); !kept.ok()) {
    LogError(kept.message());
  }
  return std::make_shared<const std::string>(std::move(frame));
}

absl::Status Bundles::BuildAll(const Release& release) {
  for (const Distribution& distribution : release.distributions()) {
    for (const Node& tree : distribution.Trees()) {
      const BundleId bundle{.tree = tree};
      // The header adds to the size, so this is the last segment or near it.
      if (cache_.Contains(SegmentName(bundle, tree.size / kSegmentSize))) {
        continue;
      }
      ASSIGN_OR_RETURN(const auto plan, Plan(bundle));
      for (size_t i = 0; i < plan->segment_count(); ++i) {
        if (stopping_) return absl::CancelledError();
        // This takes no build lock: a host must not wait for an idle thread.
        if (!cache_.Contains(SegmentName(bundle, i))) {
          RETURN_IF_ERROR(Build(bundle, i).status());
        }
      }
      plans_.Erase(BundleName(bundle));  // Its segments answer from now on.
      // Planning a large tree leaves much free memory in this thread's arena.
      if (constexpr uint64_t kLarge = 10'000; tree.count > kLarge)
        malloc_trim(0);
    }
  }
  return absl::OkStatus();
}

void Bundles::Prepare(ReleasePtr release) {
  preparer_.Schedule([this, release = std::move(release)] {
    const absl::Status status =
        RunAtIdlePriority([&] { return BuildAll(*release); });
    if (status.ok()) {
      LogInfo("bundles ready", {{"release", release->id().ShortHex()}});
    } else if (!absl::IsCancelled(status)) {
      LogError(status.message());
    }
  });
}

}  // namespace modcast
