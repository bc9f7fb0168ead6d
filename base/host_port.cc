#include "base/host_port.h"

#include <arpa/inet.h>
#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"

namespace modcast {

absl::StatusOr<HostPort> HostPort::Parse(absl::string_view text,
                                         int default_port) {
  static const LazyRE2 kPattern = {
      R"((?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?)"};
  std::string bracketed;
  std::string plain;
  std::string port;
  HostPort address{.port = default_port};
  if (!RE2::FullMatch(absl::AsciiStrToLower(text), *kPattern, &bracketed,
                      &plain, &port) ||
      (!port.empty() && !absl::SimpleAtoi(port, &address.port)) ||
      address.port > 65535) {
    return Invalid("'", Printable(text),
                   "' is not an address; write HOST:PORT");
  }
  address.host = bracketed + plain;
  return address;
}

bool HostPort::IsLoopback() const {
  in_addr v4;
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr v6;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&v6);
  }
  return host == "localhost";
}

std::string HostPort::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace modcast
