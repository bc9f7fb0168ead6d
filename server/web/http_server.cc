#include "server/web/http_server.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/thread.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <cstdlib>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/threads.h"

namespace modcast {
namespace {

template <auto Free>
struct Deleter {
  void operator()(auto* pointer) const { Free(pointer); }
};
template <typename T, auto Free>
using Owned = std::unique_ptr<T, Deleter<Free>>;

absl::StatusOr<Owned<SSL_CTX, SSL_CTX_free>> TlsContext(
    const Listener& listener) {
  const auto open = [](const std::string& pem) {
    return Owned<BIO, BIO_free>(
        BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  };
  const auto next = [](BIO* pem) {
    return Owned<X509, X509_free>(
        PEM_read_bio_X509(pem, nullptr, nullptr, nullptr));
  };
  Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  const auto chain = open(listener.certificate_chain);
  const auto leaf = next(chain.get());
  const Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(
      open(listener.private_key).get(), nullptr, nullptr, nullptr));
  if (!leaf || !key ||
      SSL_CTX_use_cert_and_key(context.get(), leaf.get(), key.get(), nullptr,
                               1) != 1) {
    return Invalid("the certificate and key are not a pair, in PEM");
  }
  while (const auto issuer = next(chain.get())) {
    SSL_CTX_add1_chain_cert(context.get(), issuer.get());
  }
  return context;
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
  // libevent's own parser drops every pair if one has no "=", which would turn
  // a search into one for everything.
  for (const absl::string_view pair : absl::StrSplit(encoded, '&')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(pair, absl::MaxSplits('=', 1));
    request.parameters.try_emplace(parts.first, Unescape(parts.second));
  }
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

// One thread does all the I/O. Handlers run on a pool, so that one slow page
// does not hold up the others.
class EventServer : public HttpServer {
 public:
  EventServer(Site& site, TrustedProxies proxies)
      : site_(site), proxies_(std::move(proxies)) {}

  ~EventServer() override {
    if (!loop_.joinable()) return;
    event_base_loopexit(base_.get(), nullptr);
    loop_.join();
  }

  absl::Status Listen(const Listener& listener) {
    constexpr int kTimeoutSeconds = 30;
    constexpr size_t kMaxRequestSize = 16 << 10;
    evhttp_set_allowed_methods(
        http_.get(), EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST);
    evhttp_set_timeout(http_.get(), kTimeoutSeconds);
    evhttp_set_max_headers_size(http_.get(), kMaxRequestSize);
    evhttp_set_max_body_size(http_.get(), kMaxRequestSize);
    evhttp_set_gencb(
        http_.get(),
        [](evhttp_request* raw, void* self) {
          static_cast<EventServer*>(self)->Handle(raw);
        },
        this);
    if (!listener.certificate_chain.empty()) {
      ASSIGN_OR_RETURN(tls_, TlsContext(listener));
      evhttp_set_bevcb(http_.get(), OpenTls, tls_.get());
    }
    evhttp_bound_socket* socket = evhttp_bind_socket_with_handle(
        http_.get(), listener.address.host.c_str(), listener.address.port);
    sockaddr_in6 bound{};  // The port is in the same place for IPv4.
    socklen_t size = sizeof bound;
    if (socket == nullptr ||
        getsockname(evhttp_bound_socket_get_fd(socket),
                    reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
      return FileError("listen on", listener.address.ToString());
    }
    port_ = ntohs(bound.sin6_port);
    loop_ = std::thread([this] { event_base_dispatch(base_.get()); });
    return absl::OkStatus();
  }

  int port() const override { return port_; }

 private:
  struct Answer {
    evhttp_request* raw;
    HttpResponse response;
  };

  static bufferevent* OpenTls(event_base* base, void* context) {
    return bufferevent_openssl_socket_new(
        base, -1, SSL_new(static_cast<SSL_CTX*>(context)),
        BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
  }

  // libevent keeps a request until it is answered, even if its client has gone.
  void Handle(evhttp_request* raw) {
    HttpRequest request = Parse(raw, proxies_);
    if (const auto response = site_.AnswerAtOnce(request))
      return Reply(raw, *response);
    pool_.Schedule([this, raw, request = std::move(request)] {
      const auto send = [](evutil_socket_t, int16_t, void* pointer) {
        const std::unique_ptr<Answer> answer(static_cast<Answer*>(pointer));
        Reply(answer->raw, answer->response);
      };
      event_base_once(base_.get(), -1, EV_TIMEOUT, send,
                      new Answer{raw, site_.Answer(request)}, nullptr);
    });
  }

  Site& site_;
  const TrustedProxies proxies_;
  Owned<SSL_CTX, SSL_CTX_free> tls_;
  const Owned<event_base, event_base_free> base_{event_base_new()};
  const Owned<evhttp, evhttp_free> http_{evhttp_new(base_.get())};
  ThreadPool pool_{8};
  int port_ = 0;
  std::thread loop_;
};

}  // namespace

std::string HttpRequest::Parameter(const std::string& name) const {
  const auto it = parameters.find(name);
  return it == parameters.end() ? "" : it->second;
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const Listener& listener, Site& site) {
  evthread_use_pthreads();
  auto server = std::make_unique<EventServer>(site, listener.proxies);
  RETURN_IF_ERROR(server->Listen(listener));
  return server;
}

}  // namespace modcast
