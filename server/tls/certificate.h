#ifndef MODCAST_SERVER_TLS_CERTIFICATE_H_
#define MODCAST_SERVER_TLS_CERTIFICATE_H_

#include <openssl/types.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"

namespace modcast {

// A chain of X.509 certificates, and the private key of the first. Immutable.
class Certificate {
 public:
  // Both are PEM, and may be the same text. InvalidArgument if either is cut
  // short, they are not a pair, or the first certificate has expired.
  static absl::StatusOr<Certificate> Parse(absl::string_view chain,
                                           absl::string_view key);

  // A new key, with a certificate that may sign those of servers.
  static absl::StatusOr<Certificate> NewAuthority(const std::string& title,
                                                  absl::Duration life);
  // A new key, with a server's certificate that this authority has signed.
  // `names` are host names and IP addresses.
  absl::StatusOr<Certificate> Issue(const std::vector<std::string>& names,
                                    absl::Duration life) const;

  bool IsSignedBy(const Certificate& authority) const;
  bool IsFor(const std::string& name) const;
  absl::Time expires() const;

  const std::vector<std::shared_ptr<X509>>& chain() const { return chain_; }
  EVP_PKEY* key() const { return key_.get(); }

  std::string ChainPem() const;
  // The key, and then the chain.
  std::string SecretPem() const;

 private:
  struct Extension {
    int id;
    std::string value;
  };

  // Signs itself if `issuer` is null.
  static absl::StatusOr<Certificate> Make(const std::string& title,
                                          absl::Duration life,
                                          std::vector<Extension> extensions,
                                          const Certificate* issuer);

  X509* leaf() const { return chain_.front().get(); }

  std::vector<std::shared_ptr<X509>> chain_;
  std::shared_ptr<EVP_PKEY> key_;
};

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

#endif  // MODCAST_SERVER_TLS_CERTIFICATE_H_
