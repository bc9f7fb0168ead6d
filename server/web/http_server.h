#ifndef MODCAST_SERVER_WEB_HTTP_SERVER_H_
#define MODCAST_SERVER_WEB_HTTP_SERVER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "server/listen/listener.h"

namespace modcast {

// The pairs of a query or a form, unescaped. The first of a name counts.
std::map<std::string, std::string> ParseParameters(absl::string_view encoded);

struct HttpRequest {
  // The parameter's value, or "".
  std::string Parameter(const std::string& name) const;

  bool is_post = false;
  std::string path;
  std::string target;  // The path and the query, as sent.
  std::map<std::string, std::string> parameters;  // Of the query, or of a form.
  std::string authorization;
  std::string cookies;
  std::string peer;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/html; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
};

// Answers GET, HEAD and POST. Destruction waits for the requests in hand.
class HttpServer {
 public:
  class Site {
   public:
    virtual ~Site() = default;
    // Is asked first, and must not block: so its answers come even while every
    // thread waits for the database.
    virtual std::optional<HttpResponse> AnswerAtOnce(
        const HttpRequest& request) = 0;
    // Is called from several threads, and may block.
    virtual HttpResponse Answer(const HttpRequest& request) = 0;
  };

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const Listener& listener, Site& site);
  virtual ~HttpServer() = default;

  // Enforces the limits on time. Call it several times a second.
  virtual void Tend() = 0;
  // For new connections, if the listener has TLS.
  virtual absl::Status UseCertificate(const Certificate& certificate) = 0;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_HTTP_SERVER_H_
