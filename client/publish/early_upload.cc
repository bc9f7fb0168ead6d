#include "client/publish/early_upload.h"

#include <utility>

#include "client/publish/bytecode.h"

namespace modcast {
namespace {

// Enough to fill the uploader's calls.
constexpr uint64_t kStepSize = 32 << 20;

}  // namespace

EarlyUpload::EarlyUpload(Server& server, Workspace& workspace)
    : uploader_(
          server, workspace, [](const auto&... /*progress*/) {},
          stop_.get_token()) {}

void EarlyUpload::AddFiles(const std::vector<Draft>& drafts,
                           const Release* previous) {
  for (const Draft& draft : drafts) {
    if (draft.distribution.kind != Distribution::Kind::kProject ||
        Predecessor(previous, draft.distribution) != nullptr) {
      continue;
    }
    for (const auto& [path, node] : draft.files) {
      if (node.is_file()) Add(node);
    }
  }
}

void EarlyUpload::AddCode(const Draft& draft, const Node& code) {
  if (draft.distribution.kind == Distribution::Kind::kProject) Add(code);
}

void EarlyUpload::Add(const Node& file) {
  const absl::MutexLock lock(&mu_);
  step_.push_back(file.digest);
  if ((step_size_ += file.size) < kStepSize) return;
  step_size_ = 0;
  thread_->Schedule([this, step = std::exchange(step_, {})] {
    if (!stop_.stop_requested() && uploader_.Upload(step).ok()) {
      stored_.insert(step.begin(), step.end());
    } else {
      stop_.request_stop();
    }
  });
}

uint64_t EarlyUpload::Finish(std::vector<Digest>& blobs) {
  stop_.request_stop();
  thread_.reset();
  std::erase_if(blobs,
                [&](const Digest& blob) { return stored_.contains(blob); });
  return uploader_.uploaded_bytes();
}

}  // namespace modcast
