#ifndef MODCAST_SERVER_WEB_HTTP_SERVER_H_
#define MODCAST_SERVER_WEB_HTTP_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "server/listener.h"

namespace modcast {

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
  // Is called from several threads, and may block.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const Listener& listener, Handler handler);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace modcast

#endif  // MODCAST_SERVER_WEB_HTTP_SERVER_H_
