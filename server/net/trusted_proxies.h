#ifndef MODCAST_SERVER_NET_TRUSTED_PROXIES_H_
#define MODCAST_SERVER_NET_TRUSTED_PROXIES_H_

#include <string>
#include <vector>

#include "server/net/ip_address.h"

namespace modcast {

inline constexpr char kForwardedForHeader[] = "x-forwarded-for";

// The peers that are believed when they say whose request they pass on.
class TrustedProxies {
 public:
  static absl::StatusOr<TrustedProxies> Parse(
      const std::vector<std::string>& networks);

  bool Contains(absl::string_view peer) const;

  // The address that a request came from: `peer`, or if that is one of these,
  // the last address in `forwarded_for`, which is the last header of that name.
  // A proxy appends; all before that was written by its client.
  std::string Origin(const std::string& peer,
                     absl::string_view forwarded_for) const;

 private:
  std::vector<IpNetwork> networks_;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_NET_TRUSTED_PROXIES_H_
