#include "client/remote/server.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "client/remote/failover.h"
#include "proto/transport.h"
#include "release/digest.h"

namespace modcast {
namespace {

constexpr absl::string_view kMayBeDone =
    "a try that got no answer may have done it";

// Enough for a balancer to find another server.
constexpr absl::Duration kBriefPatience = absl::Milliseconds(500);

// A hint that comes late is of no use.
constexpr Persistence kForHints = {.timeout = Server::kLookupTimeout,
                                   .patience = absl::ZeroDuration()};

Headway CannotResume() { return Headway::kFinal; }

}  // namespace

class Server::Transport {
 public:
  template <typename Stub, typename Request, typename Response>
  using UnaryMethod =
      std::unique_ptr<grpc::ClientAsyncResponseReader<Response>> (Stub::*)(
          grpc::ClientContext*, const Request&, grpc::CompletionQueue*);
  template <typename Stub, typename Request, typename Response>
  using StreamMethod = std::unique_ptr<grpc::ClientReader<Response>> (Stub::*)(
      grpc::ClientContext*, const Request&);

  Transport(const Access& access, CallerOptions options)
      : access_(access), options_(std::move(options)), failover_(access) {}

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Unary(UnaryMethod<Stub, Request, Response> method,
                                 const Request& request,
                                 const Persistence& persistence = {}) {
    Response response;
    UnaryTries tries([&](Connection& connection, grpc::ClientContext& context,
                         grpc::CompletionQueue& queue, grpc::Status& status) {
      AddHeaders(context);
      const auto own = std::make_shared<Response>();
      // The reader is in the call's own memory, which the context keeps.
      (std::get<Stub>(connection.stubs).*method)(&context, request, &queue)
          ->Finish(own.get(), &status, &status);
      return [&response, own] { response.Swap(own.get()); };
    });
    RETURN_IF_ERROR(failover_.Call(persistence, tries));
    return response;
  }

  // If a try fails after `read` has taken messages, `resume` makes ready for
  // the next. Both may change `request`.
  template <typename Stub, typename Request, typename Response>
  absl::Status Stream(StreamMethod<Stub, Request, Response> method,
                      const Request& request,
                      std::type_identity_t<Reader<Response>> read,
                      absl::FunctionRef<Headway()> resume,
                      const Persistence& persistence = {}) {
    absl::Status reading;
    StreamTries tries(
        [&](Connection& connection, grpc::ClientContext& context) {
          AddHeaders(context);
          const auto stream =
              (std::get<Stub>(connection.stubs).*method)(&context, request);
          bool delivered = false;
          for (Response message; reading.ok() && stream->Read(&message);) {
            if (!std::exchange(delivered, true))
              failover_.NoteAnswer(connection);
            reading = read(message);
          }
          if (!reading.ok()) context.TryCancel();
          const grpc::Status finished = stream->Finish();
          if (!reading.ok() || finished.ok()) return Attempt();
          return Attempt{finished, delivered ? resume() : Headway::kNone};
        });
    const absl::Status status = failover_.Call(persistence, tries);
    return reading.ok() ? status : reading;
  }

  // All messages of one try, since a list may change between two.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<std::vector<Response>> List(
      StreamMethod<Stub, Request, Response> method, const Request& request) {
    std::vector<Response> messages;
    RETURN_IF_ERROR(Stream(
        method, request,
        [&](const Response& message) {
          messages.push_back(message);
          return absl::OkStatus();
        },
        [&] {
          messages.clear();
          return Headway::kNone;
        }));
    return messages;
  }

 private:
  void AddHeaders(grpc::ClientContext& context) const {
    context.AddMetadata(kAuthorizationHeader,
                        absl::StrCat(kBearerPrefix, access_.token));
    context.AddMetadata(kHostHeader, options_.host);
    if (options_.inspecting) context.AddMetadata(kInspectHeader, "1");
  }

  const Access& access_;
  const CallerOptions options_;
  Failover failover_;
};

Server::Server(Access access, CallerOptions options)
    : access_(std::move(access)),
      transport_(std::make_unique<Transport>(access_, std::move(options))) {}

Server::~Server() = default;

absl::StatusOr<v1::ResolveResponse> Server::Resolve(
    const v1::ResolveRequest& request, absl::Duration timeout) {
  return transport_->Unary(&v1::Modules::Stub::AsyncResolve, request,
                           {.timeout = timeout});
}

absl::Status Server::Watch(const v1::ResolveRequest& request,
                           Reader<v1::ResolveResponse> read) {
  return transport_->Stream(&v1::Modules::Stub::Watch, request, read,
                            CannotResume, {.patience = absl::ZeroDuration()});
}

absl::StatusOr<v1::FindSpecResponse> Server::FindSpec(
    const v1::FindSpecRequest& request) {
  return transport_->Unary(&v1::Modules::Stub::AsyncFindSpec, request,
                           kForHints);
}

absl::StatusOr<v1::PredictResponse> Server::Predict(
    const v1::PredictRequest& request) {
  return transport_->Unary(&v1::Modules::Stub::AsyncPredict, request,
                           kForHints);
}

absl::StatusOr<v1::WhoAmIResponse> Server::WhoAmI() {
  // It is asked to learn whether the server is there now.
  return transport_->Unary(
      &v1::Modules::Stub::AsyncWhoAmI, v1::WhoAmIRequest(),
      {.timeout = kLookupTimeout, .patience = kBriefPatience});
}

absl::Status Server::GetSource(const v1::GetSourceRequest& request,
                               Reader<v1::GetSourceResponse> read) {
  // Only a release's id is sure to name the same file again.
  if (!request.trees().empty() || request.has_guess() ||
      !Digest::FromHex(request.ref()).ok()) {
    return transport_->Stream(&v1::Modules::Stub::GetSource, request, read,
                              CannotResume);
  }
  uint64_t shown = 0;     // Bytes, by earlier tries.
  uint64_t position = 0;  // In this try.
  return transport_->Stream(
      &v1::Modules::Stub::GetSource, request,
      [&](const v1::GetSourceResponse& response) {
        const uint64_t start = position;
        position += response.data().size();
        if (start >= shown) return read(response);
        if (position <= shown) return absl::OkStatus();
        v1::GetSourceResponse rest;
        rest.set_data(response.data().substr(shown - start));
        return read(rest);
      },
      [&] {
        const bool advanced = position > shown;
        shown = std::max(shown, std::exchange(position, 0));
        return advanced ? Headway::kAdvanced : Headway::kNone;
      });
}

absl::Status Server::ReadDirectories(const v1::ReadDirectoriesRequest& request,
                                     Reader<v1::ReadDirectoriesResponse> read) {
  v1::ReadDirectoriesRequest rest = request;
  int shown = 0;
  return transport_->Stream(
      &v1::Modules::Stub::ReadDirectories, rest,
      [&](const v1::ReadDirectoriesResponse& response) {
        if (++shown > rest.locations_size()) {
          return DataLoss("the server sent too many directories");
        }
        return read(response);
      },
      [&] {
        rest.mutable_locations()->DeleteSubrange(0, std::exchange(shown, 0));
        return Headway::kAdvanced;
      });
}

absl::StatusOr<v1::FindMissingResponse> Server::FindMissing(
    const v1::FindMissingRequest& request) {
  return transport_->Unary(&v1::Channels::Stub::AsyncFindMissing, request);
}

absl::Status Server::Upload(const v1::UploadRequest& request) {
  return transport_->Unary(&v1::Channels::Stub::AsyncUpload, request).status();
}

absl::Status Server::Commit(const v1::CommitRequest& request) {
  return transport_
      ->Unary(&v1::Channels::Stub::AsyncCommit, request,
              {.doubt = "a try that got no answer may have made the move, so "
                        "see 'modcast log'"})
      .status();
}

absl::StatusOr<std::vector<v1::Move>> Server::ListChannels() {
  return transport_->List(&v1::Channels::Stub::ListChannels,
                          v1::ListChannelsRequest());
}

absl::StatusOr<std::vector<v1::Move>> Server::ListMoves(
    const v1::ListMovesRequest& request) {
  return transport_->List(&v1::Channels::Stub::ListMoves, request);
}

absl::StatusOr<v1::YankResponse> Server::Yank(const v1::YankRequest& request) {
  return transport_->Unary(&v1::Channels::Stub::AsyncYank, request,
                           {.doubt = kMayBeDone});
}

absl::StatusOr<v1::ReportResponse> Server::Report(
    const v1::ReportRequest& request) {
  // A program that is ending may be waiting, and the spool keeps the batch.
  return transport_->Unary(&v1::Audit::Stub::AsyncReport, request,
                           {.patience = kBriefPatience});
}

absl::Status Server::Search(const v1::SearchRequest& request,
                            Reader<v1::SearchResponse> read) {
  v1::SearchRequest rest = request;
  bool has_all = false;  // That the limit allows.
  const absl::Status status = transport_->Stream(
      &v1::Audit::Stub::Search, rest,
      [&](const v1::SearchResponse& page) {
        for (const v1::SearchResponse::Entry& entry : page.entries()) {
          rest.set_after(entry.record().sequence());
          has_all |= rest.limit() == 1;
          if (rest.limit() > 1) rest.set_limit(rest.limit() - 1);
        }
        return read(page);
      },
      [&] { return has_all ? Headway::kFinal : Headway::kAdvanced; });
  return has_all && absl::IsUnavailable(status) ? absl::OkStatus() : status;
}

absl::StatusOr<v1::GetExtentResponse> Server::GetExtent() {
  return transport_->Unary(&v1::Audit::Stub::AsyncGetExtent,
                           v1::GetExtentRequest(), {.timeout = kLookupTimeout});
}

absl::StatusOr<std::vector<v1::Unused>> Server::ListUnused(
    const v1::ListUnusedRequest& request) {
  return transport_->List(&v1::Audit::Stub::ListUnused, request);
}

absl::StatusOr<std::vector<v1::Host>> Server::ListHosts() {
  return transport_->List(&v1::Audit::Stub::ListHosts, v1::ListHostsRequest());
}

absl::StatusOr<v1::CreateTokenResponse> Server::CreateToken(
    const v1::CreateTokenRequest& request) {
  // A second try cannot make a second token, since the name is then taken.
  return transport_->Unary(
      &v1::Admin::Stub::AsyncCreateToken, request,
      {.doubt = "a try that got no answer may have made the token, and then "
                "its secret is lost, so see 'modcast token list'"});
}

absl::StatusOr<std::vector<v1::Token>> Server::ListTokens() {
  return transport_->List(&v1::Admin::Stub::ListTokens,
                          v1::ListTokensRequest());
}

absl::Status Server::RevokeToken(const v1::RevokeTokenRequest& request) {
  return transport_
      ->Unary(&v1::Admin::Stub::AsyncRevokeToken, request,
              {.doubt = kMayBeDone})
      .status();
}

absl::StatusOr<v1::CollectResponse> Server::Collect(
    const v1::CollectRequest& request) {
  return transport_->Unary(&v1::Admin::Stub::AsyncCollect, request,
                           {.doubt = kMayBeDone});
}

absl::Status Server::Backup(Reader<v1::BackupResponse> read) {
  return transport_->Stream(&v1::Admin::Stub::Backup, v1::BackupRequest(), read,
                            CannotResume);
}

}  // namespace modcast
