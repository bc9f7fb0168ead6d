// What the dashboard is sent, once libevent has cut it into fields.

#include <algorithm>

#include "absl/strings/match.h"
#include "base/text.h"
#include "server/net/trusted_proxies.h"
#include "server/sqlite/sqlite_database.h"
#include "server/web/dashboard.h"
#include "tests/fuzz/target.h"
#include "tests/unit/sample_store.h"

namespace modcast::fuzz {
namespace {

// No page has such a tag, so it shows that text went in unescaped.
constexpr char kTag[] = "<x-";

bool FuzzQuery(absl::string_view input) {
  const auto parameters = ParseParameters(input);
  // A link that a page makes leads to the values that it was made of.
  for (const auto& [name, value] : parameters) {
    if (value.empty()) continue;
    const std::string link = Url("", {{"a", value}, {"b", "c"}});
    REQUIRE(ParseParameters(link.substr(1)) ==
            (std::map<std::string, std::string>{{"a", value}, {"b", "c"}}));
  }
  return parameters.contains("name");
}

struct Site {
  Site() {
    REQUIRE(parts.Publish(1, {{"a/b.py", "1\n"}, {"a/<x-y>", "-> b.py"}}).ok());
    REQUIRE(parts.Publish(2, {{"a/b.py", "<x-y>\t2"}}).ok());
  }

  SampleStore parts{sql::OpenSqlite(Scratch() / "database").value()};
  Metrics metrics;
  Dashboard dashboard{{*parts.store, parts.bundles, parts.audit_writer, metrics,
                       absl::Minutes(1)},
                      /*tls=*/false,
                      absl::OkStatus};
};

// A path and its query, then the Authorization and Cookie headers, then a form.
bool FuzzDashboard(absl::string_view input) {
  static Site site;
  const auto [target, authorization, cookies, form] = Parts<4>(input);
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(target, absl::MaxSplits('?', 1));
  const HttpResponse response = site.dashboard.Answer(
      {.is_post = !form.empty(),
       .path = parts.first,
       .target = target,
       .parameters = ParseParameters(form.empty() ? parts.second : form),
       .authorization = authorization,
       .cookies = cookies});
  REQUIRE(response.status < 500);
  REQUIRE(!absl::StrContains(response.body, kTag));
  REQUIRE(response.status != 200 || parts.first == "/style.css" ||
          absl::StrContains(authorization, SampleStore::kSecret));
  for (const auto& [name, value] : response.headers) {
    REQUIRE(Printable(value) == value);
    REQUIRE(name != "Location" ||
            (value[0] == '/' && value[1] != '/' && value[1] != '\\'));
  }
  return response.status < 400;
}

// A trusted network, a peer, and the peer's X-Forwarded-For.
bool FuzzProxy(absl::string_view input) {
  const auto [network, peer, forwarded_for] = Parts<3>(input);
  const auto proxies = TrustedProxies::Parse({network});
  if (!Accepted(proxies)) return false;
  const std::string origin = proxies->Origin(peer, forwarded_for);
  if (origin == peer) return false;
  REQUIRE(proxies->Contains(peer));
  const std::string address = IpAddress::Parse(origin).value().ToString();
  REQUIRE(origin == address || origin == "[" + address + "]");
  // What a client wrote before the proxy's entry changes nothing.
  REQUIRE(proxies->Origin(peer, "10.9.9.9, " + forwarded_for) == origin);
  return true;
}

}  // namespace

FuzzTargets WebTargets() {
  std::vector<std::string> requests = {
      Joined({"/sign-in", "", "", "token=secret&next=/fleet"}),
      Joined({"/sign-out", "", "a=b; modcast_session=c", "next=<x-y>"})};
  for (const char* target :
       {"/?range=1h&x=<x-y>", "/metrics", "/fleet?host=<x-y>",
        "/channel?name=prod&from=2", "/release?ref=prod@2&path=a/b.py",
        "/release?ref=prod@1&path=a", "/diff?old=prod@1&new=prod&path=a/b.py",
        "/audit?module=a.*&distribution=a%3D%3D1&since=2h&until=today",
        "/audit?user=<x-y>&kind=publish&release=prod&before=9"}) {
    requests.push_back(Joined({target, "Bearer secret"}));
  }
  return {
      {"query", FuzzQuery, {"name=a+b%2Fc%00&flag&name=2&=%"}},
      {"dashboard", FuzzDashboard, requests},
      {"proxy",
       FuzzProxy,
       {Joined({"10.0.0.0/8", "10.1.2.3:4", "1.1.1.1, 192.0.2.7"}),
        Joined({"fd00::/8", "[fd00::1]:80", "[2001:db8::1]:9"})}},
  };
}

}  // namespace modcast::fuzz
