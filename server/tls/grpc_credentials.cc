#include "server/tls/grpc_credentials.h"

#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <utility>

namespace modcast {

absl::Status TlsCredentials::Use(const Certificate& certificate) {
  constexpr char kName[] = "the certificate in memory";
  File next(memfd_create("certificate", MFD_CLOEXEC), kName);
  if (!next.is_open()) return FileError("create", kName);
  RETURN_IF_ERROR(next.Write(certificate.SecretPem()));
  if (!file_.is_open()) {
    file_ = std::move(next);
  } else if (dup3(next.fd(), file_.fd(), O_CLOEXEC) < 0) {
    return FileError("replace", kName);
  }
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> TlsCredentials::ForGrpc() const {
  const std::string path = absl::StrCat("/proc/self/fd/", file_.fd());
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          path, path, /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace modcast
