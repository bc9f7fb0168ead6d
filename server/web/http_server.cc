#include "server/web/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/thread.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cstdlib>
#include <functional>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/threads.h"
#include "server/limits/limits.h"
#include "server/net/owned.h"
#include "server/net/socket_deadlines.h"

namespace modcast {
namespace {

using TlsContext = Owned<SSL_CTX, SSL_CTX_free>;

absl::StatusOr<TlsContext> MakeTlsContext(const Certificate& certificate) {
  TlsContext context(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  const auto& chain = certificate.chain();
  bool ok = SSL_CTX_use_cert_and_key(context.get(), chain[0].get(),
                                     certificate.key(), nullptr, 1) == 1;
  for (size_t i = 1; i < chain.size(); ++i) {
    ok = ok && SSL_CTX_add1_chain_cert(context.get(), chain[i].get()) == 1;
  }
  if (ok) return context;
  return Invalid("OpenSSL refuses the certificate: ",
                 ERR_error_string(ERR_get_error(), nullptr));
}

std::string Text(const char* text) { return text == nullptr ? "" : text; }

std::string Unescape(const std::string& value) {
  size_t size = 0;
  const Owned<char, std::free> text(
      evhttp_uridecode(value.c_str(), /*decode_plus=*/1, &size));
  return {text.get(), size};
}

absl::string_view LastHeader(const evkeyvalq& headers, absl::string_view name) {
  absl::string_view value;
  for (const evkeyval* it = headers.tqh_first; it != nullptr;
       it = it->next.tqe_next) {
    if (absl::EqualsIgnoreCase(it->key, name)) value = it->value;
  }
  return value;
}

HttpRequest Parse(evhttp_request* raw, const TrustedProxies& proxies) {
  const evhttp_uri* uri = evhttp_request_get_evhttp_uri(raw);
  const evkeyvalq* headers = evhttp_request_get_input_headers(raw);
  char* host = nullptr;
  ev_uint16_t port = 0;
  evhttp_connection_get_peer(evhttp_request_get_connection(raw), &host, &port);
  HttpRequest request{
      .is_post = evhttp_request_get_command(raw) == EVHTTP_REQ_POST,
      .path = Text(evhttp_uri_get_path(uri)),
      .target = Text(evhttp_request_get_uri(raw)),
      .authorization = Text(evhttp_find_header(headers, "Authorization")),
      .cookies = Text(evhttp_find_header(headers, "Cookie")),
      .peer = proxies.Origin(HostPort{Text(host), port}.ToString(),
                             LastHeader(*headers, kForwardedForHeader))};
  std::string encoded = Text(evhttp_uri_get_query(uri));
  if (request.is_post) {
    evbuffer* body = evhttp_request_get_input_buffer(raw);
    encoded.resize(evbuffer_get_length(body));
    evbuffer_remove(body, encoded.data(), encoded.size());
  }
  request.parameters = ParseParameters(encoded);
  return request;
}

void Reply(evhttp_request* raw, const HttpResponse& response) {
  evkeyvalq* headers = evhttp_request_get_output_headers(raw);
  evhttp_add_header(headers, "Content-Type", response.content_type.c_str());
  for (const auto& [name, value] : response.headers) {
    evhttp_add_header(headers, name.c_str(), value.c_str());
  }
  if (evhttp_request_get_command(raw) != EVHTTP_REQ_HEAD) {
    evbuffer_add(evhttp_request_get_output_buffer(raw), response.body.data(),
                 response.body.size());
  }
  evhttp_send_reply(raw, response.status, nullptr, nullptr);
}

int SocketOf(evhttp_request* raw) {
  evhttp_connection* connection = evhttp_request_get_connection(raw);
  return connection == nullptr
             ? -1
             : bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
}

// libevent limits headers and bodies, but not the line that gives a chunk's
// size, nor what is sent ahead while an answer is awaited.
void LimitInput(bufferevent* connection) {
  evbuffer_add_cb(
      bufferevent_get_input(connection),
      [](evbuffer* input, const evbuffer_cb_info*, void* self) {
        if (evbuffer_get_length(input) <= size_t{4} * kMaxHttpRequestSize)
          return;
        AbortConnection(bufferevent_getfd(static_cast<bufferevent*>(self)));
      },
      connection);
}

// One thread does all the I/O. Handlers run on a pool, so that one slow page
// does not hold up the others.
class EventServer : public HttpServer {
 public:
  EventServer(const Listener& listener, Site& site)
      : listener_(listener), site_(site) {}

  ~EventServer() override {
    if (!loop_.joinable()) return;
    event_base_loopexit(base_.get(), nullptr);
    loop_.join();
  }

  absl::Status Listen() {
    evhttp_set_allowed_methods(
        http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(http_.get(), kMaxHttpRequestSize);
    evhttp_set_max_body_size(http_.get(), kMaxHttpRequestSize);
    evhttp_set_gencb(
        http_.get(),
        [](evhttp_request* raw, void* self) {
          static_cast<EventServer*>(self)->Handle(raw);
        },
        this);
    evhttp_set_bevcb(
        http_.get(),
        [](event_base*, void* self) {
          return static_cast<EventServer*>(self)->Connect();
        },
        this);
    if (listener_.certificate)
      RETURN_IF_ERROR(UseCertificate(*listener_.certificate));
    RETURN_IF_ERROR(listener_.sockets.Listen());
    for (const File& file : listener_.sockets.files()) {
      if (evhttp_accept_socket(http_.get(),
                               fcntl(file.fd(), F_DUPFD_CLOEXEC, 0)) != 0) {
        return FileError("listen on", listener_.sockets.address().ToString());
      }
    }
    loop_ = std::thread([this] { event_base_dispatch(base_.get()); });
    return absl::OkStatus();
  }

  void Tend() override { deadlines_.EndOverdue(); }

  absl::Status UseCertificate(const Certificate& certificate) override {
    ASSIGN_OR_RETURN(TlsContext context, MakeTlsContext(certificate));
    const absl::MutexLock lock(&mu_);
    tls_ = std::move(context);
    return absl::OkStatus();
  }

 private:
  // Has the I/O thread run `task`, after what it is doing now.
  void Post(std::function<void()> task) {
    const auto run = [](evutil_socket_t, int16_t, void* pointer) {
      const std::unique_ptr<std::function<void()>> task(
          static_cast<std::function<void()>*>(pointer));
      (*task)();
    };
    event_base_once(base_.get(), -1, EV_TIMEOUT, run,
                    new std::function<void()>(std::move(task)), nullptr);
  }

  // libevent's own timeouts start again with each byte, so they never end a
  // request that trickles in.
  void SetDeadline(int socket, absl::Duration time) {
    if (socket >= 0) deadlines_.Set(absl::StrCat(socket), socket, time);
  }

  bufferevent* Connect() {
    const absl::MutexLock lock(&mu_);
    bufferevent* connection =
        tls_ ? bufferevent_openssl_socket_new(
                   base_.get(), -1, SSL_new(tls_.get()),
                   BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
             : bufferevent_socket_new(base_.get(), -1, BEV_OPT_CLOSE_ON_FREE);
    LimitInput(connection);
    // It is given its socket once this returns.
    bufferevent_incref(connection);
    Post([this, connection] {
      SetDeadline(bufferevent_getfd(connection), kGreetingTimeout);
      bufferevent_decref(connection);
    });
    return connection;
  }

  // libevent keeps a request until it is answered, even if its client has gone.
  void Handle(evhttp_request* raw) {
    HttpRequest request = Parse(raw, listener_.proxies);
    if (const auto response = site_.AnswerAtOnce(request))
      return Send(raw, *response);
    if (in_hand_ == kMaxHttpRequestsInHand) {
      return Send(raw, {503, "text/plain",
                        "too many requests are waiting; try again later\n"});
    }
    ++in_hand_;
    deadlines_.Clear(absl::StrCat(SocketOf(raw)));
    pool_.Schedule([this, raw, request = std::move(request)] {
      Post([this, raw, response = site_.Answer(request)] {
        --in_hand_;
        Send(raw, response);
      });
    });
  }

  // The deadline is for reading the answer, and sending the next request.
  void Send(evhttp_request* raw, const HttpResponse& response) {
    SetDeadline(SocketOf(raw), kStallTimeout);
    Reply(raw, response);
  }

  const Listener& listener_;
  Site& site_;
  SocketDeadlines deadlines_{kMaxHttpConnections};
  int in_hand_ = 0;  // Belongs to the I/O thread.
  absl::Mutex mu_;
  TlsContext tls_ ABSL_GUARDED_BY(mu_);
  const Owned<event_base, event_base_free> base_{event_base_new()};
  const Owned<evhttp, evhttp_free> http_{evhttp_new(base_.get())};
  ThreadPool pool_{8};
  std::thread loop_;
};

}  // namespace

// libevent's own parser drops every pair if one has no "=", which would turn a
// search into one for everything.
std::map<std::string, std::string> ParseParameters(absl::string_view encoded) {
  std::map<std::string, std::string> parameters;
  for (const absl::string_view pair : absl::StrSplit(encoded, '&')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(pair, absl::MaxSplits('=', 1));
    parameters.try_emplace(parts.first, Unescape(parts.second));
  }
  return parameters;
}

std::string HttpRequest::Parameter(const std::string& name) const {
  const auto it = parameters.find(name);
  return it == parameters.end() ? "" : it->second;
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const Listener& listener, Site& site) {
  evthread_use_pthreads();
  auto server = std::make_unique<EventServer>(listener, site);
  RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace modcast
