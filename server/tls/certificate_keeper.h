#ifndef MODCAST_SERVER_TLS_CERTIFICATE_KEEPER_H_
#define MODCAST_SERVER_TLS_CERTIFICATE_KEEPER_H_

#include <functional>
#include <utility>

#include "absl/time/time.h"
#include "server/tls/certificate.h"

namespace modcast {

// Holds the last good certificate that a source gave.
class CertificateKeeper {
 public:
  using Source = std::function<absl::StatusOr<Certificate>()>;

  static absl::StatusOr<CertificateKeeper> Open(Source source);

  const Certificate& current() const { return current_; }

  // Asks the source, at most once a second, and hands a new certificate to
  // `use`. A failure of either is logged once, and changes nothing.
  void Refresh(const std::function<absl::Status(const Certificate&)>& use);

 private:
  CertificateKeeper(Source source, Certificate first)
      : source_(std::move(source)), current_(std::move(first)) {}

  Source source_;
  Certificate current_;
  absl::Time next_look_ = absl::InfinitePast();
  absl::Status last_outcome_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_TLS_CERTIFICATE_KEEPER_H_
