#include "server/tls/own_certificate.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/host_port.h"
#include "server/net/ip_address.h"
#include "server/net/owned.h"

namespace modcast {
namespace {

constexpr absl::Duration kAuthorityLife = absl::Hours(30 * 365 * 24);
constexpr absl::Duration kLife = absl::Hours(90 * 24);
constexpr absl::Duration kRenewAhead = absl::Hours(30 * 24);
constexpr ReplaceOptions kSecret = {.mode = 0600, .sync = true};

// As `hostname` and `hostname -f` give them.
void AddHostNames(std::set<std::string>& names) {
  const auto add = [&](const char* name) {
    if (const auto parsed = HostPort::Parse(name, 0); parsed.ok())
      names.insert(parsed->host);
  };
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size()) != 0) return;
  add(name.data());
  const addrinfo hints{.ai_flags = AI_CANONNAME, .ai_family = AF_INET};
  addrinfo* found = nullptr;
  if (getaddrinfo(name.data(), nullptr, &hints, &found) != 0) return;
  add(Owned<addrinfo, freeaddrinfo>(found)->ai_canonname);
}

void AddInterfaceAddresses(std::set<std::string>& names) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return;
  const Owned<ifaddrs, freeifaddrs> list(first);
  for (const ifaddrs* it = first; it != nullptr; it = it->ifa_next) {
    if (it->ifa_addr == nullptr) continue;
    if (const auto address = IpAddress::Of(*it->ifa_addr))
      names.insert(address->ToString());
  }
}

// Key and certificate share a file, so that they change together.
absl::StatusOr<Certificate> Load(const fs::path& file) {
  ASSIGN_OR_RETURN(const std::string pem, ReadFile(file));
  return Annotate(Certificate::Parse(pem, pem), "cannot use " + file.string());
}

absl::StatusOr<Certificate> ProvideAuthority(const fs::path& file) {
  if (auto kept = Load(file); !absl::IsNotFound(kept.status())) return kept;
  // Titles must differ for a client to trust several servers' authorities.
  absl::BitGen random;
  ASSIGN_OR_RETURN(Certificate made,
                   Certificate::NewAuthority(
                       absl::StrCat("modcast authority ",
                                    absl::Hex(absl::Uniform<uint64_t>(random))),
                       kAuthorityLife));
  RETURN_IF_ERROR(MakeDirectories(file.parent_path()));
  RETURN_IF_ERROR(ReplaceFile(file, made.SecretPem(), kSecret));
  return made;
}

}  // namespace

std::vector<std::string> NamesOfThisServer(
    const std::vector<std::string>& hosts) {
  std::set<std::string> names = {"localhost", "127.0.0.1", "::1"};
  AddHostNames(names);
  for (const std::string& host : hosts) {
    if (host == "0.0.0.0" || host == "::") {
      AddInterfaceAddresses(names);
    } else {
      names.insert(host);
    }
  }
  return {names.begin(), names.end()};
}

absl::StatusOr<Certificate> ProvideOwnCertificate(
    const fs::path& directory, const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(const Certificate authority,
                   ProvideAuthority(directory / "ca.key"));
  RETURN_IF_ERROR(
      ReplaceFileIfDifferent(directory / kAuthorityFile, authority.ChainPem()));
  const fs::path file = directory / "server.key";
  absl::StatusOr<Certificate> kept = Load(file);
  if (kept.ok() && kept->IsSignedBy(authority) &&
      kept->expires() > absl::Now() + kRenewAhead &&
      std::ranges::all_of(
          names, [&](const std::string& name) { return kept->IsFor(name); })) {
    return kept;
  }
  ASSIGN_OR_RETURN(Certificate made, authority.Issue(names, kLife));
  RETURN_IF_ERROR(ReplaceFile(file, made.SecretPem(), kSecret));
  return made;
}

}  // namespace modcast
