#ifndef MODCAST_SERVER_NET_IP_ADDRESS_H_
#define MODCAST_SERVER_NET_IP_ADDRESS_H_

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>
#include <string>

#include "base/status.h"

namespace modcast {

// IPv4 or IPv6. "::ffff:10.0.0.1" and "10.0.0.1" are the same address.
class IpAddress {
 public:
  // Takes an address alone, or with a port: "::1", "[::1]:80", "10.0.0.1:80".
  static std::optional<IpAddress> Parse(absl::string_view text);
  // Nothing for another family.
  static std::optional<IpAddress> Of(const sockaddr& address);

  bool is_v4() const { return IN6_IS_ADDR_V4MAPPED(&bits_); }
  // "10.0.0.1", "::1".
  std::string ToString() const;

 private:
  friend class IpNetwork;

  explicit IpAddress(const in6_addr& bits) : bits_(bits) {}
  explicit IpAddress(const in_addr& bits);

  in6_addr bits_{};
};

// A range of addresses.
class IpNetwork {
 public:
  // "10.0.0.0/8", "fd00::/8", or one address.
  static absl::StatusOr<IpNetwork> Parse(absl::string_view text);

  bool Contains(const IpAddress& address) const;

 private:
  IpNetwork(IpAddress base, int prefix) : base_(base), prefix_(prefix) {}

  IpAddress base_;
  int prefix_;  // Of 128 bits.
};

}  // namespace modcast

#endif  // MODCAST_SERVER_NET_IP_ADDRESS_H_
