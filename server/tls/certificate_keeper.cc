#include "server/tls/certificate_keeper.h"

#include <string>

#include "absl/time/clock.h"
#include "base/times.h"
#include "server/log/log.h"

namespace modcast {

absl::StatusOr<CertificateKeeper> CertificateKeeper::Open(Source source) {
  ASSIGN_OR_RETURN(Certificate first, source());
  return CertificateKeeper(std::move(source), std::move(first));
}

void CertificateKeeper::Refresh(
    const std::function<absl::Status(const Certificate&)>& use) {
  if (absl::Now() < next_look_) return;
  const absl::Status outcome = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Certificate found, source_());
    if (found.ChainPem() == current_.ChainPem()) return absl::OkStatus();
    RETURN_IF_ERROR(use(found));
    current_ = std::move(found);
    LogInfo("loaded a new certificate",
            {{"expires", FormatUtc(current_.expires())}});
    return absl::OkStatus();
  }();
  if (std::exchange(last_outcome_, outcome) != outcome && !outcome.ok()) {
    LogError("keeping the old certificate",
             {{"reason", std::string(outcome.message())}});
  }
  next_look_ = absl::Now() + absl::Seconds(1);
}

}  // namespace modcast
