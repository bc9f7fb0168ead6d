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

void EarlyUpload::Start(const std::vector<Draft>& drafts,
                        const Release* previous) {
  const absl::MutexLock lock(&mu_);
  for (const Draft& draft : drafts) {
    if (draft.distribution.kind != Distribution::Kind::kProject ||
        Predecessor(previous, draft.distribution) != nullptr) {
      continue;
    }
    for (const auto& [path, node] : draft.files) {
      if (node.is_file()) Add(node);
    }
  }
  thread_ = std::thread([this] {
    for (std::vector<Digest> step;
         !(step = TakeStep()).empty() && uploader_.Upload(step).ok();) {
      stored_.insert(step.begin(), step.end());
    }
  });
}

void EarlyUpload::AddCode(const Draft& draft, const Node& code) {
  if (draft.distribution.kind != Distribution::Kind::kProject) return;
  const absl::MutexLock lock(&mu_);
  Add(code);
}

void EarlyUpload::Add(const Node& file) {
  steps_.back().push_back(file.digest);
  if ((last_size_ += file.size) < kStepSize) return;
  steps_.emplace_back();
  last_size_ = 0;
  changed_.Signal();
}

std::vector<Digest> EarlyUpload::TakeStep() {
  const absl::MutexLock lock(&mu_);
  while (!stop_.stop_requested() && steps_.size() == 1) changed_.Wait(&mu_);
  if (stop_.stop_requested()) return {};
  std::vector<Digest> step = std::move(steps_.front());
  steps_.pop_front();
  return step;
}

void EarlyUpload::Stop() {
  {
    const absl::MutexLock lock(&mu_);
    stop_.request_stop();
    changed_.Signal();
  }
  if (thread_.joinable()) thread_.join();
}

uint64_t EarlyUpload::Finish(std::vector<Digest>& blobs) {
  Stop();
  std::erase_if(blobs,
                [&](const Digest& blob) { return stored_.contains(blob); });
  return uploader_.uploaded_bytes();
}

}  // namespace modcast
