#ifndef MODCAST_SERVER_TLS_GRPC_CREDENTIALS_H_
#define MODCAST_SERVER_TLS_GRPC_CREDENTIALS_H_

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "base/file.h"
#include "server/tls/certificate.h"

namespace modcast {

// Credentials whose certificate can be replaced.
//
// gRPC reloads only from a path, and takes what it finds there unchecked. So it
// is given a file in memory, which holds only pairs that were found sound.
class TlsCredentials {
 public:
  // New connections get it within a second.
  absl::Status Use(const Certificate& certificate);
  // Call after Use. This must outlive the result.
  std::shared_ptr<grpc::ServerCredentials> ForGrpc() const;

 private:
  File file_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_TLS_GRPC_CREDENTIALS_H_
