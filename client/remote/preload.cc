#include "client/remote/preload.h"

#include <utility>

#include "base/compression.h"
#include "proto/transport.h"
#include "release/bundle.h"

namespace modcast {

void Preload::Receive(Server& server, const v1::GetSourceRequest& request,
                      const std::weak_ptr<Preload>& preload) {
  const auto add = [&](const v1::GetSourceResponse& response) {
    const std::shared_ptr<Preload> held = preload.lock();
    return held ? held->Add(response) : absl::CancelledError();
  };
  server.GetSource(request, add).IgnoreError();
  if (const std::shared_ptr<Preload> held = preload.lock()) held->End();
}

void Preload::End() {
  const absl::MutexLock lock(&mu_);
  is_listed_ = has_ended_ = true;
  changed_.SignalAll();
}

absl::Status Preload::Add(const v1::GetSourceResponse& response) {
  // What a message costs here beside its bytes.
  constexpr uint64_t kOverhead = 100;
  const absl::MutexLock lock(&mu_);
  changed_.SignalAll();
  // Twice, for the bundles' headers.
  if ((received_ += kOverhead + response.ByteSizeLong()) >
      2 * kMaxPreloadSize) {
    return DataLoss("the preload is too large");
  }
  if (!std::exchange(is_listed_, true)) {
    for (const std::string& bytes : response.offered_trees()) {
      ASSIGN_OR_RETURN(const Digest tree, Digest::FromBytes(bytes));
      if (!segments_.try_emplace(tree).second) {
        return DataLoss("a tree is preloaded twice");
      }
      trees_.push_back(tree);
    }
    return absl::OkStatus();
  }
  if (arriving_ == trees_.size()) return absl::CancelledError();
  ASSIGN_OR_RETURN(const uint64_t size, DecompressedSize(response.segment()));
  segments_[trees_[arriving_]].emplace_back(response.segment());
  arriving_ += size < kSegmentSize;
  return absl::OkStatus();
}

bool Preload::Has(const Digest& tree) {
  constexpr absl::Duration kPatience = absl::Seconds(1);
  const absl::MutexLock lock(&mu_);
  mu_.AwaitWithTimeout(absl::Condition(&is_listed_), kPatience);
  is_listed_ = true;
  return segments_.contains(tree);
}

std::optional<std::string> Preload::Take(const Digest& tree, size_t index) {
  const absl::MutexLock lock(&mu_);
  const auto it = segments_.find(tree);
  if (it == segments_.end()) return std::nullopt;
  auto& segments = it->second;
  while (index >= segments.size() && !has_ended_) changed_.Wait(&mu_);
  if (index >= segments.size()) return std::nullopt;
  return std::exchange(segments[index], std::nullopt);
}

}  // namespace modcast
