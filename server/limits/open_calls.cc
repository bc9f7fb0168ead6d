#include "server/limits/open_calls.h"

#include <utility>

#include "server/limits/limits.h"

namespace modcast {

void OpenCalls::Entry::Leave() {
  if (account_) MoveTo(std::nullopt).IgnoreError();
}

absl::Status OpenCalls::Entry::Arrive() {
  RETURN_IF_ERROR(calls_.CheckOpen());
  return MoveTo("");
}

absl::Status OpenCalls::CheckOpen() const {
  return closed_ ? Unavailable("the server is stopping") : absl::OkStatus();
}

bool OpenCalls::empty() const {
  const absl::MutexLock lock(&mu_);
  return accounts_.empty();
}

absl::Status OpenCalls::CheckRoom(const std::string& account,
                                  const Load& load) const {
  const auto it = accounts_.find(account);
  if (it == accounts_.end()) return absl::OkStatus();
  const Load& used = it->second;
  const bool too_large =
      used.request_bytes + load.request_bytes > kMaxRequestBytesPerToken;
  if (account.empty()) {
    if (!too_large && used.calls < kMaxArrivedCalls) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        "too many calls are waiting for the server; try again later");
  }
  const auto refuse = [&](const auto&... what) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the token '", account, "' has ", what...));
  };
  if (used.calls >= max_calls_per_token_) {
    return refuse(used.calls,
                  " calls in flight; try again later, or raise the server's "
                  "--max-calls-per-token");
  }
  if (used.heavy_calls + load.heavy_calls > kMaxHeavyCallsPerToken) {
    return refuse(used.heavy_calls,
                  " calls in flight that do more than read; try again later");
  }
  if (too_large) {
    return refuse(kMaxRequestBytesPerToken >> 20,
                  " MiB of requests in flight; try again later");
  }
  return absl::OkStatus();
}

absl::Status OpenCalls::Entry::MoveTo(std::optional<std::string> next) {
  const auto add = [&](Load& total, int sign) {
    total.calls += sign * load_.calls;
    total.heavy_calls += sign * load_.heavy_calls;
    total.request_bytes += sign * load_.request_bytes;
  };
  const absl::MutexLock lock(&calls_.mu_);
  if (next) {
    RETURN_IF_ERROR(calls_.CheckRoom(*next, load_));
    add(calls_.accounts_.try_emplace(*next, Load{.calls = 0}).first->second, 1);
  }
  if (account_) {
    const auto it = calls_.accounts_.find(*account_);
    add(it->second, -1);
    if (it->second.calls == 0) calls_.accounts_.erase(it);
  }
  account_ = std::move(next);
  return absl::OkStatus();
}

}  // namespace modcast
