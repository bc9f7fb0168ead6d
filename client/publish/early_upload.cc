#include "client/publish/early_upload.h"

#include <utility>

#include "client/publish/bytecode.h"

namespace modcast {
namespace {

// Enough to fill the uploader's calls, and little to wait for after a refusal.
constexpr uint64_t kStepSize = 32 << 20;

}  // namespace

EarlyUpload::EarlyUpload(Server& server, Workspace& workspace)
    : workspace_(workspace),
      uploader_(server, workspace, [](const auto&... /*progress*/) {}) {}

void EarlyUpload::Start(const std::vector<Draft>& drafts,
                        const Release* previous) {
  std::vector<Digest> blobs;
  for (const Draft& draft : drafts) {
    if (draft.distribution.kind != Distribution::Kind::kProject ||
        Predecessor(previous, draft.distribution) != nullptr) {
      continue;
    }
    for (const auto& [path, node] : draft.files) {
      if (node.is_file()) blobs.push_back(node.digest);
    }
  }
  thread_ =
      std::jthread([this, blobs = std::move(blobs)](
                       const std::stop_token& stop) { Send(blobs, stop); });
}

void EarlyUpload::Send(const std::vector<Digest>& blobs,
                       const std::stop_token& stop) {
  for (auto next = blobs.begin(); next != blobs.end();) {
    const auto first = next;
    uint64_t size = 0;
    while (next != blobs.end() && size < kStepSize) {
      size += workspace_.SizeOf(*next++);
    }
    // A last, short step is not worth round trips of its own.
    if (size < kStepSize || stop.stop_requested() ||
        !uploader_.Upload({first, next}).ok()) {
      return;
    }
    stored_.insert(first, next);
  }
}

uint64_t EarlyUpload::Finish(std::vector<Digest>& blobs) {
  thread_ = {};  // Asks it to stop, and joins it.
  std::erase_if(blobs,
                [&](const Digest& blob) { return stored_.contains(blob); });
  return uploader_.uploaded_bytes();
}

}  // namespace modcast
