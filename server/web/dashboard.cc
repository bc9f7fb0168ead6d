#include "server/web/dashboard.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "proto/transport.h"
#include "server/log/log.h"
#include "server/web/widgets.h"

namespace modcast {
namespace {

constexpr char kStyleSheet[] =
#include "server/web/style.inc"
    ;

constexpr absl::string_view kCookie = "modcast_session=";
constexpr absl::Duration kSessionTime = absl::Hours(12);
constexpr char kPlainText[] = "text/plain; charset=utf-8";

struct PageRoute {
  const char* path;
  absl::StatusOr<Page> (*render)(const Visit&);
  const char* tab = nullptr;  // Its name in the navigation, if it is there.
};

constexpr auto kPages =
    std::to_array<PageRoute>({{"/", OverviewPage, "Overview"},
                              {"/fleet", FleetPage, "Fleet"},
                              {"/audit", AuditPage, "Audit"},
                              {"/diff", DiffPage, "Compare"},
                              {"/channel", ChannelPage},
                              {"/release", ReleasePage}});

Html Navigation(const Visit& visit) {
  Html tabs;
  for (const PageRoute& route : kPages) {
    if (route.tab == nullptr) continue;
    tabs.Append(R"(<a href="{}" aria-current="{}">{}</a>)", route.path,
                visit.request.path == route.path ? "page" : "false", route.tab);
  }
  return Html::Format(
      R"(<nav>{}</nav><form method="post" action="/sign-out">)"
      R"(<span class="muted">{}</span><button class="quiet">Sign out</button></form>)",
      tabs, Name(visit.identity.name));
}

HttpResponse Render(const Page& page, const Html& navigation) {
  return {
      .status = page.status,
      .body =
          Html::Format(
              R"(<!doctype html><html lang="en"><head><meta charset="utf-8">)"
              R"(<meta name="viewport" content="width=device-width, initial-scale=1">)"
              R"(<title>{} - modcast</title><link rel="stylesheet" href="/style.css">)"
              R"(<link rel="icon" href="data:,"></head><body>)"
              R"(<header><a class="brand" href="/">modcast</a>{}</header>)"
              "<main><h1>{}</h1>{}</main></body></html>\n",
              page.title, navigation, page.title, page.body)
              .markup()};
}

Page SignInPage(const std::string& target, absl::string_view problem) {
  Html body;
  if (!problem.empty()) body.Append(R"(<p class="problem">{}</p>)", problem);
  body.Append(
      R"(<section class="sign-in"><form method="post" action="/sign-in">)"
      R"(<input type="hidden" name="next" value="{}"><label class="wide">Token )"
      R"(<input type="password" name="token" required autofocus></label>)"
      R"(<button>Sign in</button></form><p class="more">The first token is in )"
      "<code>admin.token</code>, in the server's data directory.</p></section>",
      target);
  return {"Sign in", body, 401};
}

Page ErrorPage(const absl::Status& status) {
  const Html body =
      Html::Format(R"(<p class="problem">{}</p>)", Name(status.message()));
  if (absl::IsNotFound(status)) return {"Not found", body, 404};
  if (absl::IsInvalidArgument(status)) return {"Bad request", body, 400};
  if (absl::IsPermissionDenied(status)) return {"Refused", body, 403};
  if (absl::IsUnavailable(status)) return {"Unavailable", body, 503};
  LogError(status.message());
  return {"Server error", body, 500};
}

HttpResponse PlainError(const absl::Status& status) {
  return {absl::IsUnauthenticated(status) ? 401
          : absl::IsUnavailable(status)   ? 503
                                          : 500,
          kPlainText, absl::StrCat(status.message(), "\n")};
}

absl::string_view SessionOf(const HttpRequest& request) {
  for (absl::string_view cookie : absl::StrSplit(request.cookies, ';')) {
    cookie = Trim(cookie);
    if (absl::ConsumePrefix(&cookie, kCookie)) return cookie;
  }
  return {};
}

// Browsers read "//name" and "/\name" as another site.
bool IsLocalTarget(const std::string& target) {
  return target.starts_with('/') && !target.starts_with("//") &&
         !target.starts_with("/\\") &&
         std::ranges::all_of(target, absl::ascii_isgraph);
}

}  // namespace

absl::StatusOr<Identity> Dashboard::CheckToken(const HttpRequest& request,
                                               absl::string_view token) {
  absl::StatusOr<Identity> identity =
      services_.store.tokens().Authenticate(Trim(token));
  const absl::Status status =
      identity.ok() ? identity->Check(Permission::kAudit) : identity.status();
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) {
    services_.audit_writer.AddRefusal(
        {.identity = identity.ok() ? identity->name : "",
         .peer = request.peer,
         .detail = absl::StrCat("dashboard: ", status.message())});
    return Unauthenticated(status.message());
  }
  return identity;
}

absl::StatusOr<Identity> Dashboard::Authenticate(const HttpRequest& request) {
  if (absl::StartsWithIgnoreCase(request.authorization, kBearerPrefix)) {
    return CheckToken(request,
                      request.authorization.substr(kBearerPrefix.size()));
  }
  const auto session = sessions_.Find(Digest::Of(SessionOf(request)));
  if (!session || session->expires < absl::Now()) {
    return Unauthenticated(
        "the header 'Authorization: Bearer TOKEN' is needed");
  }
  return CheckToken(request, session->token);
}

HttpResponse Dashboard::Redirect(const std::string& target,
                                 const std::string& session) const {
  return {.status = 303,
          .headers = {{"Location", IsLocalTarget(target) ? target : "/"},
                      {"Set-Cookie",
                       absl::StrCat(kCookie, session,
                                    "; Path=/; HttpOnly; SameSite=Lax",
                                    tls_ ? "; Secure" : "",
                                    session.empty() ? "; Max-Age=0" : "")}}};
}

HttpResponse Dashboard::SignIn(const HttpRequest& request) {
  const std::string token = request.Parameter("token");
  const std::string target = request.Parameter("next");
  if (const auto identity = CheckToken(request, token); !identity.ok()) {
    return Render(SignInPage(target, identity.status().message()), {});
  }
  const std::string session = Tokens::NewSecret();
  sessions_.Insert(Digest::Of(session),
                   std::make_shared<const Session>(
                       Session{token, absl::Now() + kSessionTime}));
  return Redirect(target, session);
}

HttpResponse Dashboard::Route(const HttpRequest& request) {
  if (request.path == "/style.css")
    return {200, "text/css; charset=utf-8", kStyleSheet};
  if (request.is_post) {
    if (request.path == "/sign-in") return SignIn(request);
    if (request.path != "/sign-out")
      return {405, kPlainText, "the dashboard is read-only\n"};
    sessions_.Erase(Digest::Of(SessionOf(request)));
    return Redirect("/", "");
  }
  const absl::StatusOr<Identity> identity = Authenticate(request);
  if (request.path == "/metrics") {
    if (!identity.ok()) return PlainError(identity.status());
    const auto text =
        services_.metrics.Render(services_.store, services_.host_timeout);
    if (!text.ok()) return PlainError(text.status());
    return {200, "text/plain; version=0.0.4; charset=utf-8", *text};
  }
  if (absl::IsUnauthenticated(identity.status())) {
    return Render(
        SignInPage(request.path == "/sign-in" ? "/" : request.target, ""), {});
  }
  if (!identity.ok()) return Render(ErrorPage(identity.status()), {});

  const Visit visit{services_, request, *identity};
  absl::StatusOr<Page> page = NotFound("there is no such page");
  for (const PageRoute& route : kPages) {
    if (request.path == route.path) page = route.render(visit);
  }
  return Render(page.ok() ? *page : ErrorPage(page.status()),
                Navigation(visit));
}

std::optional<HttpResponse> Dashboard::AnswerAtOnce(
    const HttpRequest& request) {
  if (request.path != "/healthz" && request.path != "/livez")
    return std::nullopt;
  const absl::Status status =
      request.path == "/healthz" ? health_() : absl::OkStatus();
  HttpResponse response =
      status.ok() ? HttpResponse{200, kPlainText, "ok\n"} : PlainError(status);
  response.headers["Cache-Control"] = "no-store";
  return response;
}

HttpResponse Dashboard::Answer(const HttpRequest& request) {
  const auto is_text = [](const auto& parameter) {
    return IsUtf8(parameter.second) &&
           !absl::StrContains(parameter.second, '\0');
  };
  HttpResponse response =
      std::ranges::all_of(request.parameters, is_text)
          ? Route(request)
          : HttpResponse{400, kPlainText, "the query is not UTF-8 text\n"};
  // No page has a script, so none may run, whatever slips into one.
  response.headers.insert(
      {{"Content-Security-Policy",
        "default-src 'none'; style-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"},
       {"Cache-Control", "no-store"}});
  if (response.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace modcast
