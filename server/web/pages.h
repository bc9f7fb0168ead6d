#ifndef MODCAST_SERVER_WEB_PAGES_H_
#define MODCAST_SERVER_WEB_PAGES_H_

#include <string>
#include <vector>

#include "modcast/v1/audit.pb.h"
#include "server/services/services.h"
#include "server/web/html.h"
#include "server/web/http_server.h"

namespace modcast {

// A request whose token has been accepted.
struct Visit {
  const Services& services;
  const HttpRequest& request;
  Identity identity;
};

struct Page {
  std::string title;
  Html body;
  int status = 200;
};

// channel_pages.cc
absl::StatusOr<Page> OverviewPage(const Visit& visit);
absl::StatusOr<Page> ChannelPage(const Visit& visit);

// release_pages.cc
absl::StatusOr<Page> ReleasePage(const Visit& visit);
absl::StatusOr<Page> DiffPage(const Visit& visit);

// fleet_page.cc
absl::StatusOr<Page> FleetPage(const Visit& visit);
Html FleetByRelease(const std::vector<v1::Host>& hosts);

// audit_page.cc
absl::StatusOr<Page> AuditPage(const Visit& visit);

// import_chart.cc. `range` is "1h", "24h", "7d" or "30d".
absl::StatusOr<Html> ImportChart(Store& store, const std::string& range);

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_PAGES_H_
