#include "server/store/identity.h"

#include <fnmatch.h>
#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "base/times.h"
#include "release/names.h"

namespace modcast {
namespace {

// The roles that have `permission`, the least first.
std::vector<std::string> RolesWith(Permission permission) {
  switch (permission) {
    case Permission::kRead:
      return {"read", "publish", "audit", "admin"};
    case Permission::kPublish:
      return {"publish", "admin"};
    case Permission::kAudit:
      return {"audit", "admin"};
    case Permission::kSeeHosts:
      return {"audit", "publish", "admin"};
    case Permission::kAdmin:
      break;
  }
  return {"admin"};
}

// Names are compared as projects' are, in which "a.b", "A_b" and "a-b" are one.
bool Fits(const std::vector<std::string>& globs, const std::string& name,
          bool normalize) {
  const auto form = [&](const std::string& text) {
    return normalize ? NormalizeProjectName(text) : text;
  };
  return globs.empty() ||
         std::ranges::any_of(globs, [&](const std::string& glob) {
           return fnmatch(form(glob).c_str(), form(name).c_str(),
                          FNM_CASEFOLD) == 0;
         });
}

}  // namespace

absl::Status Identity::CheckWellFormed() const {
  constexpr size_t kMaxGlobs = 100;
  if (!RE2::FullMatch(name, R"([A-Za-z0-9][\w.@-]{0,127})")) {
    return Invalid("a token's name has up to 128 letters, digits and . _ - @");
  }
  if (!Has(Permission::kRead)) {
    return Invalid("the roles are ",
                   absl::StrJoin(RolesWith(Permission::kRead), ", "));
  }
  if (!channels.empty() && Has(Permission::kAudit)) {
    return Invalid("the role ", role,
                   " sees every channel, so it cannot be limited to some");
  }
  if (!distributions.empty() && role != "publish") {
    return Invalid("only the role publish can be limited to distributions");
  }
  for (const auto* globs : {&channels, &distributions}) {
    const auto is_glob = [](const std::string& glob) {
      return RE2::FullMatch(glob, R"([\pL\pN_./*?-]{1,255})");
    };
    if (globs->size() > kMaxGlobs || !std::ranges::all_of(*globs, is_glob)) {
      return Invalid("give up to ", kMaxGlobs,
                     " names, one to a flag, with * and ? as wildcards");
    }
  }
  return absl::OkStatus();
}

absl::Status Identity::CheckWorks() const {
  if (revoked) {
    return Unauthenticated("the token '" + name + "' has been revoked");
  }
  if (expires <= absl::Now()) {
    return Unauthenticated("the token '", name, "' expired at ",
                           FormatUtc(expires));
  }
  return absl::OkStatus();
}

absl::Status Identity::Check(Permission permission) const {
  const std::vector<std::string> roles = RolesWith(permission);
  if (std::ranges::count(roles, role) > 0) return absl::OkStatus();
  return PermissionDenied("the token '", name, "' has the role ", role,
                          ", and this needs ", absl::StrJoin(roles, " or "));
}

absl::Status Identity::CheckChannel(const std::string& channel) const {
  if (Fits(channels, channel, /*normalize=*/false)) return absl::OkStatus();
  return PermissionDenied("the token '", name, "' may use only ",
                          Abridge(channels), ", not the channel ", channel);
}

absl::Status Identity::CheckDistribution(
    const std::string& distribution) const {
  if (Fits(distributions, distribution, /*normalize=*/true))
    return absl::OkStatus();
  return PermissionDenied("the token '", name, "' may change only ",
                          Abridge(distributions), ", not ", distribution);
}

}  // namespace modcast
