#ifndef MODCAST_SERVER_RPC_CERTIFICATE_H_
#define MODCAST_SERVER_RPC_CERTIFICATE_H_

#include <string>

#include "base/status.h"

namespace modcast {

// InvalidArgument unless both are PEM, and `key` is that of the chain's first
// certificate. gRPC finds this out only when it listens, and does not say why.
absl::Status CheckCertificate(const std::string& chain, const std::string& key);

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_CERTIFICATE_H_
