#include "client/remote/retry_schedule.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace modcast {
namespace {

// gRPC gives its own failures the codes that servers use too. Its texts are all
// that tells them apart, so these are the only messages that are matched.

using enum Outage::Kind;

// The part of gRPC's long message that says what happened.
std::string WhyNotConnected(const std::string& text) {
  if (absl::StrContains(text, "DNS resolution")) return "the name is unknown";
  if (absl::StrContains(text, "andshake") ||
      absl::StrContains(text, "Peer name")) {
    return "TLS failed: check MODCAST_CA_FILE and the certificate's names";
  }
  // gRPC drops every address if it has nobody to trust.
  if (absl::StrContains(text, "empty address list")) {
    return "this host has no CA certificates: set MODCAST_CA_FILE";
  }
  if (absl::StrContains(text, "Socket closed") ||
      absl::StrContains(text, "reset by peer")) {
    return "it hung up; if it has TLS, put https:// before its address";
  }
  const size_t colon = text.rfind(": ");
  return colon == std::string::npos ? text : text.substr(colon + 2);
}

}  // namespace

std::optional<absl::Duration> RetrySchedule::Fail(size_t address, bool is_new,
                                                  Outage outage,
                                                  absl::Time outage_start,
                                                  absl::Time now) {
  // A balancer of connections may hand a few more to a server that has died.
  constexpr absl::Duration kPatienceWithAbsence = absl::Milliseconds(50);
  if (outage.kind != Outage::Kind::kAbsent) last_contact_ = now;
  // The last try may have had little time, and then says less.
  if (!outages_[address] || outage.kind != Outage::Kind::kSilent) {
    outages_[address] = std::move(outage);
  }
  const bool free = IsFree(is_new);
  outage_start_ = std::min(outage_start_, outage_start);
  if (free || --tries_left_ > 0) return absl::ZeroDuration();
  const bool all_absent = std::ranges::all_of(outages_, [](const auto& each) {
    return each && each->kind == Outage::Kind::kAbsent;
  });
  const absl::Time limit = all_absent
                               ? std::min(last_contact_, outage_start_) +
                                     std::min(patience_, kPatienceWithAbsence)
                               : outage_start_ + patience_;
  if (now >= limit) return std::nullopt;
  tries_left_ = outages_.size();
  return backoff_.Next();
}

std::string RetrySchedule::Reasons() const {
  std::vector<absl::string_view> reasons;
  for (const std::optional<Outage>& outage : outages_) {
    if (outage && std::ranges::count(reasons, outage->reason) == 0) {
      reasons.emplace_back(outage->reason);
    }
  }
  return absl::StrJoin(reasons, "; ");
}

std::optional<Outage> AsOutage(const grpc::Status& status, bool connected) {
  const std::string& text = status.error_message();
  // gRPC makes up a code for an answer in plain HTTP. A proxy's 403 must not
  // pass for the server's refusal, which hosts remember.
  if (absl::string_view http = text;
      absl::ConsumePrefix(&http, "Received http2 header with status: ")) {
    const bool passes =
        absl::StartsWith(http, "5") || http == "408" || http == "429";
    return Outage{passes ? kPassing : kAbsent,
                  absl::StrCat("a proxy answered with HTTP status ", http)};
  }
  const Outage cut{kPassing, "the call was cut"};
  switch (status.error_code()) {
    case grpc::DEADLINE_EXCEEDED:
      return Outage{kSilent, "no answer in time"};
    case grpc::UNAVAILABLE:
      return connected ? Outage{kPassing, text}
                       : Outage{kAbsent, WhyNotConnected(text)};
    case grpc::RESOURCE_EXHAUSTED:
      // A message that is too large stays so.
      if (absl::StrContains(text, "larger than max")) return std::nullopt;
      return Outage{kPassing, text};
    // These three are how a proxy's stream ends when its server dies.
    case grpc::CANCELLED:
      return cut;
    case grpc::INTERNAL:
      if (absl::StrContains(text, "RST_STREAM")) return cut;
      return std::nullopt;
    case grpc::UNKNOWN:
      if (text.starts_with("Stream removed") || text == "No status received") {
        return cut;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace modcast
