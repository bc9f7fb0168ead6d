#include "server/net/trusted_proxies.h"

#include <algorithm>
#include <optional>

namespace modcast {

absl::StatusOr<TrustedProxies> TrustedProxies::Parse(
    const std::vector<std::string>& networks) {
  TrustedProxies proxies;
  for (const std::string& text : networks) {
    ASSIGN_OR_RETURN(const IpNetwork network, IpNetwork::Parse(text));
    proxies.networks_.push_back(network);
  }
  return proxies;
}

bool TrustedProxies::Contains(absl::string_view peer) const {
  if (networks_.empty()) return false;
  const std::optional<IpAddress> address = IpAddress::Parse(peer);
  return address && std::ranges::any_of(networks_, [&](const IpNetwork& each) {
           return each.Contains(*address);
         });
}

std::string TrustedProxies::Origin(const std::string& peer,
                                   absl::string_view forwarded_for) const {
  if (forwarded_for.empty() || !Contains(peer)) return peer;
  const std::optional<IpAddress> origin =
      IpAddress::Parse(forwarded_for.substr(forwarded_for.rfind(',') + 1));
  if (!origin) return peer;
  return origin->is_v4() ? origin->ToString()
                         : absl::StrCat("[", origin->ToString(), "]");
}

}  // namespace modcast
