#ifndef MODCAST_SERVER_WEB_DASHBOARD_H_
#define MODCAST_SERVER_WEB_DASHBOARD_H_

#include <string>

#include "absl/time/time.h"
#include "base/lru_cache.h"
#include "server/services.h"
#include "server/web/http_server.h"
#include "server/web/pages.h"

namespace modcast {

// The read-only pages, /metrics and /healthz. All but the last need a token: in
// a header, or given once to the sign-in form. Thread-safe.
class Dashboard {
 public:
  // With `tls`, the session cookie is never sent in plain text.
  Dashboard(const Services& services, bool tls)
      : services_(services), tls_(tls) {}

  HttpResponse Answer(const HttpRequest& request);

 private:
  static constexpr size_t kMaxSessions = 1000;

  // The cookie holds a random name for this, not the token: browsers send a
  // cookie to every port of a host.
  struct Session {
    std::string token;
    absl::Time expires;
  };

  HttpResponse Route(const HttpRequest& request);
  HttpResponse SignIn(const HttpRequest& request);
  HttpResponse Redirect(const std::string& target,
                        const std::string& session) const;
  // The token is looked up each time, so a session ends with its token.
  absl::StatusOr<Identity> Authenticate(const HttpRequest& request);
  absl::StatusOr<Identity> CheckToken(const HttpRequest& request,
                                      absl::string_view token);

  const Services services_;
  const bool tls_;
  LruCache<Digest, const Session> sessions_{kMaxSessions};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_DASHBOARD_H_
