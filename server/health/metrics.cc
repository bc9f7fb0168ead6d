#include "server/health/metrics.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "release/version.h"
#include "reports/fleet_summary.h"
#include "server/audit/hosts.h"
#include "server/limits/limits.h"

namespace modcast {
namespace {

constexpr absl::Duration kExpiryWarning = absl::Hours(14 * 24);

// Writes Prometheus's text format.
class Exposition {
 public:
  using Labels =
      std::initializer_list<std::pair<absl::string_view, absl::string_view>>;

  void Begin(absl::string_view name, absl::string_view type,
             absl::string_view help) {
    name_ = absl::StrCat("modcast_", name);
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_,
                    " ", type, "\n");
  }

  void Add(Labels labels, const absl::AlphaNum& value,
           absl::string_view suffix = "") {
    absl::StrAppend(&text_, name_, suffix);
    absl::string_view separator = "{";
    for (const auto& [label, text] : labels) {
      absl::StrAppend(&text_, std::exchange(separator, ","), label, "=\"",
                      absl::StrReplaceAll(Printable(text),
                                          {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
    }
    absl::StrAppend(&text_, labels.size() > 0 ? "} " : " ", value, "\n");
  }

  std::string Finish() && { return std::move(text_); }

 private:
  std::string name_;
  std::string text_;
};

// Hosts and publishers choose these labels, so their number needs a bound. The
// rows with the fewest processes become one.
std::vector<FleetRow> FoldSmallest(std::vector<FleetRow> rows) {
  std::ranges::stable_sort(rows, std::greater(), [](const FleetRow& row) {
    return row.running + row.incomplete;
  });
  if (std::ssize(rows) <= kMaxSeries) return rows;
  FleetRow rest{.ref = "(other)", .release = "(other)"};
  for (; std::ssize(rows) >= kMaxSeries; rows.pop_back()) {
    for (const auto count : {&FleetRow::running, &FleetRow::behind,
                             &FleetRow::troubled, &FleetRow::incomplete}) {
      rest.*count += rows.back().*count;
    }
  }
  rows.push_back(std::move(rest));
  return rows;
}

absl::Status AddGauges(Store& store, absl::Duration host_timeout,
                       Exposition& out) {
  ASSIGN_OR_RETURN(std::vector<MoveRecord> heads, store.channels().Heads());
  std::ranges::stable_sort(heads, std::greater(), &MoveRecord::time);
  out.Begin("channel_generation", "gauge",
            "The number of a channel's last move.");
  for (const MoveRecord& head : absl::MakeSpan(heads).subspan(0, kMaxSeries)) {
    out.Add({{"channel", head.move.channel.str()}}, head.move.generation);
  }
  ASSIGN_OR_RETURN(const std::vector<Identity> tokens, store.tokens().List());
  out.Begin("token_expiry_timestamp_seconds", "gauge",
            "When a token stops working.");
  int expiring = 0;
  for (const Identity& token : tokens) {
    if (token.revoked || token.expires == absl::InfiniteFuture()) continue;
    out.Add({{"token", token.name}}, absl::ToUnixSeconds(token.expires));
    const absl::Duration left = token.expires - absl::Now();
    expiring += left > absl::ZeroDuration() && left < kExpiryWarning;
  }
  out.Begin("tokens_expiring", "gauge",
            "Tokens that stop working within two weeks.");
  out.Add({}, expiring);
  ASSIGN_OR_RETURN(const AuditExtent extent, store.audit_log().Extent());
  out.Begin("audit_records_total", "counter",
            "Records ever added to the audit log.");
  out.Add({}, extent.head.sequence);

  ASSIGN_OR_RETURN(const auto hosts, DescribeHosts(store, host_timeout));
  out.Begin("hosts", "gauge", "Hosts heard from in the last day.");
  out.Add({}, hosts.size());
  const std::vector<FleetRow> rows = FoldSmallest(SummarizeFleet(hosts));
  const auto gauge = [&](absl::string_view name, absl::string_view help,
                         int FleetRow::* count) {
    out.Begin(name, "gauge", help);
    for (const FleetRow& row : rows) {
      out.Add({{"ref", row.ref}, {"release", ShortId(row.release)}},
              row.*count);
    }
  };
  gauge("processes", "Running processes.", &FleetRow::running);
  gauge("processes_behind", "Running processes whose channel has moved on.",
        &FleetRow::behind);
  gauge("processes_swap_failed",
        "Running processes whose last swap did not happen.",
        &FleetRow::troubled);
  gauge("processes_incomplete",
        "Processes of the last day whose host went silent.",
        &FleetRow::incomplete);
  return absl::OkStatus();
}

}  // namespace

void Metrics::CountCall(absl::string_view method, absl::StatusCode code,
                        absl::Duration time) {
  const double seconds = absl::ToDoubleSeconds(time);
  const absl::MutexLock lock(&mu_);
  auto it = calls_.find(method);
  if (it == calls_.end()) it = calls_.emplace(method, Calls()).first;
  Calls& calls = it->second;
  ++calls.by_code[code];
  ++calls.count;
  calls.seconds += seconds;
  for (size_t i = 0; i < kBucketSeconds.size(); ++i) {
    calls.within[i] += seconds <= kBucketSeconds[i];
  }
}

absl::StatusOr<std::string> Metrics::Render(Store& store,
                                            absl::Duration host_timeout) const {
  Exposition out;
  out.Begin("build_info", "gauge", "The server's version.");
  out.Add({{"version", kVersion}}, 1);
  out.Begin("sent_bytes_total", "counter", "Bytes of streamed messages.");
  out.Add({}, sent_bytes_.load());
  out.Begin("stalled_streams_total", "counter",
            "Streams that were ended because their readers had stalled.");
  out.Add({}, stalled_streams_.load());
  if (const int64_t expiry = certificate_expiry_) {
    out.Begin("certificate_expiry_timestamp_seconds", "gauge",
              "When the TLS certificate in use expires.");
    out.Add({}, expiry);
  }
  RETURN_IF_ERROR(AddGauges(store, host_timeout, out));

  const absl::MutexLock lock(&mu_);
  out.Begin("calls_total", "counter", "Calls that have ended.");
  for (const auto& [method, calls] : calls_) {
    for (const auto& [code, count] : calls.by_code) {
      out.Add({{"method", method}, {"code", absl::StatusCodeToString(code)}},
              count);
    }
  }
  out.Begin("call_seconds", "histogram", "How long calls took.");
  for (const auto& [method, calls] : calls_) {
    for (size_t i = 0; i < kBucketSeconds.size(); ++i) {
      out.Add({{"method", method}, {"le", absl::StrCat(kBucketSeconds[i])}},
              calls.within[i], "_bucket");
    }
    out.Add({{"method", method}, {"le", "+Inf"}}, calls.count, "_bucket");
    out.Add({{"method", method}}, calls.seconds, "_sum");
    out.Add({{"method", method}}, calls.count, "_count");
  }
  return std::move(out).Finish();
}

}  // namespace modcast
