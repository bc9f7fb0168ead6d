#include "server/limits/open_calls.h"

#include <utility>

#include "server/limits/limits.h"

namespace modcast {

void OpenCalls::Entry::Leave() {
  if (account_) calls_.Transfer(load_, account_, std::nullopt).IgnoreError();
}

absl::Status OpenCalls::Entry::Arrive() {
  RETURN_IF_ERROR(calls_.CheckOpen());
  return calls_.Transfer(load_, account_, "");
}

absl::Status OpenCalls::Entry::ChargeTo(const std::string& token) {
  return calls_.Transfer(load_, account_, token);
}

void OpenCalls::Close() {
  const absl::MutexLock lock(&mu_);
  closed_ = true;
}

absl::Status OpenCalls::CheckOpen() const {
  const absl::MutexLock lock(&mu_);
  return closed_ ? absl::UnavailableError("the server is stopping")
                 : absl::OkStatus();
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

absl::Status OpenCalls::Transfer(const Load& load,
                                 std::optional<std::string>& current,
                                 std::optional<std::string> next) {
  const auto add = [&](Load& total, int sign) {
    total.calls += sign * load.calls;
    total.heavy_calls += sign * load.heavy_calls;
    total.request_bytes += sign * load.request_bytes;
  };
  const absl::MutexLock lock(&mu_);
  if (next) {
    RETURN_IF_ERROR(CheckRoom(*next, load));
    add(accounts_.try_emplace(*next, Load{.calls = 0}).first->second, 1);
  }
  if (current) {
    const auto it = accounts_.find(*current);
    add(it->second, -1);
    if (it->second.calls == 0) accounts_.erase(it);
  }
  current = std::move(next);
  return absl::OkStatus();
}

}  // namespace modcast
