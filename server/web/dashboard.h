#ifndef MODCAST_SERVER_WEB_DASHBOARD_H_
#define MODCAST_SERVER_WEB_DASHBOARD_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "base/lru_cache.h"
#include "server/services/services.h"
#include "server/web/http_server.h"
#include "server/web/pages.h"

namespace modcast {

// The read-only pages and /metrics, which need a token: in a header, or given
// once to the sign-in form. /healthz and /livez need none. Thread-safe.
class Dashboard : public HttpServer::Site {
 public:
  // With `tls`, the session cookie is never sent in plain text. `health` must
  // not block.
  Dashboard(const Services& services, bool tls,
            std::function<absl::Status()> health)
      : services_(services), tls_(tls), health_(std::move(health)) {}

  std::optional<HttpResponse> AnswerAtOnce(const HttpRequest& request) override;
  HttpResponse Answer(const HttpRequest& request) override;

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
  const std::function<absl::Status()> health_;
  LruCache<Digest, const Session> sessions_{kMaxSessions};
};

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_DASHBOARD_H_
