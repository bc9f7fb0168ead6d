#ifndef MODCAST_SERVER_TLS_OWN_CERTIFICATE_H_
#define MODCAST_SERVER_TLS_OWN_CERTIFICATE_H_

// The certificate that a server makes when it is given none. Clients trust its
// authority, which lasts, and so need not notice when it is renewed.

#include <string>
#include <vector>

#include "base/file.h"
#include "server/tls/certificate.h"

namespace modcast {

// The file in the directory that clients are to trust.
inline constexpr char kAuthorityFile[] = "ca.pem";

// What clients may call a server that listens on `hosts`: those, this machine's
// names, loopback, and for a wildcard each of the machine's addresses.
std::vector<std::string> NamesOfThisServer(
    const std::vector<std::string>& hosts);

// The certificate in `directory`. It is made anew if it is absent, lacks one of
// `names`, or is near its end. The authority is made only if there is none.
absl::StatusOr<Certificate> ProvideOwnCertificate(
    const fs::path& directory, const std::vector<std::string>& names);

}  // namespace modcast

#endif  // MODCAST_SERVER_TLS_OWN_CERTIFICATE_H_
