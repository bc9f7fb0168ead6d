#include "server/net/ip_address.h"

#include <arpa/inet.h>

#include <array>
#include <cstring>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/host_port.h"
#include "base/text.h"

namespace modcast {
namespace {

constexpr int kV4Offset = 12;

}  // namespace

IpAddress::IpAddress(const in_addr& bits) {
  bits_.s6_addr[kV4Offset - 2] = bits_.s6_addr[kV4Offset - 1] = 0xff;
  std::memcpy(&bits_.s6_addr[kV4Offset], &bits, sizeof bits);
}

std::optional<IpAddress> IpAddress::Parse(absl::string_view text) {
  text = Trim(text);
  const absl::StatusOr<HostPort> with_port = HostPort::Parse(text, 0);
  const std::string host = with_port.ok() ? with_port->host : std::string(text);
  if (in_addr v4; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return IpAddress(v4);
  }
  if (in6_addr v6; inet_pton(AF_INET6, host.c_str(), &v6) == 1) {
    return IpAddress(v6);
  }
  return std::nullopt;
}

std::optional<IpAddress> IpAddress::Of(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return IpAddress(reinterpret_cast<const sockaddr_in&>(address).sin_addr);
  }
  if (address.sa_family == AF_INET6) {
    return IpAddress(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  return std::nullopt;
}

std::string IpAddress::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6,
                   &bits_.s6_addr[is_v4() ? kV4Offset : 0], text.data(),
                   text.size());
}

absl::StatusOr<IpNetwork> IpNetwork::Parse(absl::string_view text) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const std::optional<IpAddress> base = IpAddress::Parse(parts[0]);
  const int width = base && base->is_v4() ? 32 : 128;
  int prefix = width;
  if (!base || (parts.size() > 1 && !absl::SimpleAtoi(parts[1], &prefix)) ||
      prefix < 0 || prefix > width) {
    return Invalid("'", Printable(text),
                   "' is not a network; write an address, or one such as "
                   "10.0.0.0/8");
  }
  return IpNetwork(*base, prefix + 128 - width);
}

bool IpNetwork::Contains(const IpAddress& address) const {
  for (int bit = 0; bit < prefix_; ++bit) {
    const int difference =
        base_.bits_.s6_addr[bit / 8] ^ address.bits_.s6_addr[bit / 8];
    if (difference & (0x80 >> bit % 8)) return false;
  }
  return true;
}

}  // namespace modcast
