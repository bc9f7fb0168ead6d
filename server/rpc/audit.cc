#include <memory>
#include <string>
#include <utility>

#include "modcast/v1/audit.grpc.pb.h"
#include "proto/conversions.h"
#include "release/limits.h"
#include "server/audit/hosts.h"
#include "server/audit/search.h"
#include "server/audit/unused.h"
#include "server/rpc/service.h"

namespace modcast {
namespace {

constexpr size_t kIdSize = 16;

absl::Status CheckTexts(std::initializer_list<absl::string_view> texts) {
  for (const absl::string_view text : texts) {
    if (text.size() > kMaxRecordTextSize ||
        text.find('\0') != absl::string_view::npos) {
      return Invalid("a record's text has a NUL, or more than ",
                     kMaxRecordTextSize, " bytes");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<AuditRecord> ParseTold(const v1::Record& message,
                                      const Caller& caller) {
  ASSIGN_OR_RETURN(AuditRecord record, FromProto(message));
  if (!IsToldByHosts(record.kind))
    return Invalid("a host cannot tell of that kind of record");
  if (record.process.size() > kIdSize)
    return Invalid("a process's id is too long");
  RETURN_IF_ERROR(CheckTexts(
      {record.host, record.user, record.program, record.ref, record.detail}));
  record.identity = caller.identity.name;
  record.peer = caller.peer;
  return record;
}

absl::StatusOr<Batch> ParseBatch(const v1::ReportRequest& request,
                                 const Caller& caller) {
  if (request.spool().size() != kIdSize || request.number() < 0 ||
      (request.number() == 0 && !request.records().empty())) {
    return Invalid("a batch needs a spool of ", kIdSize,
                   " bytes, and a number from 1");
  }
  Batch batch{.identity = caller.identity.name,
              .spool = request.spool(),
              .number = request.number(),
              .running = {request.running().begin(), request.running().end()}};
  for (const v1::ReportRequest::Holding& holding : request.holdings()) {
    RETURN_IF_ERROR(CheckTexts({holding.host(), holding.channel()}));
    batch.holdings.push_back(
        {holding.host(), holding.channel(), holding.generation()});
  }
  absl::flat_hash_map<absl::string_view, const std::string*> sets;
  for (const v1::ModuleSet& set : request.sets())
    sets[set.digest()] = &set.compressed();
  for (const v1::Record& message : request.records()) {
    NewRecord& entry = batch.records.emplace_back();
    ASSIGN_OR_RETURN(entry.record, ParseTold(message, caller));
    // Only the first record with a set can need its bytes.
    if (const auto set = sets.extract(message.modules())) {
      entry.compressed_modules = *set.mapped();
    }
  }
  return batch;
}

class AuditService
    : public DispatchedService<v1::Audit::WithCallbackMethod_Search<
          v1::Audit::WithCallbackMethod_ListUnused<
              v1::Audit::WithCallbackMethod_ListHosts<
                  v1::Audit::WithCallbackMethod_Report<v1::Audit::Service>>>>> {
 public:
  using DispatchedService::DispatchedService;

  grpc::ServerUnaryReactor* Report(grpc::CallbackServerContext* context,
                                   const v1::ReportRequest* request,
                                   v1::ReportResponse* response) override {
    return dispatcher_.Brief("Report", Permission::kRead, context, *request,
                             [=, this](const Caller& caller, const auto& done) {
                               OnReport(caller, *request, *response, done);
                             });
  }
  MODCAST_UNARY(kAudit, GetExtent)
  MODCAST_STREAM(kAudit, Search, v1::SearchRequest, v1::SearchResponse)
  MODCAST_STREAM(kAudit, ListUnused, v1::ListUnusedRequest, v1::Unused)
  MODCAST_STREAM(kSeeHosts, ListHosts, v1::ListHostsRequest, v1::Host)

 private:
  // Returns at once, so that no thread waits for the disk.
  void OnReport(const Caller& caller, const v1::ReportRequest& request,
                v1::ReportResponse& response, AuditWriter::Done done) {
    absl::StatusOr<Batch> batch = ParseBatch(request, caller);
    if (!batch.ok()) return done(batch.status());
    response.set_heartbeat_ms(
        absl::ToInt64Milliseconds(services_.host_timeout / 3));
    services_.audit_writer.Add(*std::move(batch), std::move(done));
  }

  absl::StatusOr<Producer<v1::SearchResponse>> OnSearch(
      const Caller& caller, const v1::SearchRequest& request) {
    ASSIGN_OR_RETURN(
        const std::shared_ptr<AuditSearch> search,
        AuditSearch::Start(store_, request, services_.host_timeout));
    return [search,
            subscription = request.follow()
                               ? signals_.Subscribe(kAuditTopic, caller.wake)
                               : nullptr](
               v1::SearchResponse& out) -> absl::StatusOr<Produced> {
      ASSIGN_OR_RETURN(out, search->NextPage());
      if (!out.entries().empty()) return Produced::kMessage;
      return subscription ? Produced::kNothing : Produced::kEnd;
    };
  }

  absl::StatusOr<v1::GetExtentResponse> OnGetExtent(
      const Caller& /*caller*/, const v1::GetExtentRequest& /*request*/) {
    ASSIGN_OR_RETURN(const AuditExtent extent, store_.audit_log().Extent());
    const auto fill = [](const AuditPosition& position,
                         v1::GetExtentResponse::Position* out) {
      out->set_sequence(position.sequence);
      out->set_hash(std::string(position.hash.bytes()));
    };
    v1::GetExtentResponse response;
    fill(extent.start, response.mutable_start());
    fill(extent.head, response.mutable_head());
    return response;
  }

  absl::StatusOr<Producer<v1::Unused>> OnListUnused(
      const Caller& /*caller*/, const v1::ListUnusedRequest& request) {
    ASSIGN_OR_RETURN(const ReleasePtr release,
                     store_.ResolveWithFiles(request.ref()));
    ASSIGN_OR_RETURN(auto rows,
                     FindUnused(store_, *release, FromProto(request.since())));
    return ProduceAll(std::move(rows));
  }

  absl::StatusOr<Producer<v1::Host>> OnListHosts(
      const Caller& caller, const v1::ListHostsRequest& /*request*/) {
    ASSIGN_OR_RETURN(auto hosts, DescribeHosts(store_, services_.host_timeout));
    if (caller.identity.Has(Permission::kAudit))
      return ProduceAll(std::move(hosts));
    std::vector<v1::Host> followers;
    for (const v1::Host& host : hosts) {
      v1::Host follower;
      follower.set_name(host.name());
      for (const auto& [channel, generation] : host.holdings()) {
        if (caller.identity.CheckChannel(channel).ok())
          (*follower.mutable_holdings())[channel] = generation;
      }
      if (!follower.holdings().empty())
        followers.push_back(std::move(follower));
    }
    return ProduceAll(std::move(followers));
  }
};

}  // namespace

std::unique_ptr<grpc::Service> NewAuditService(Dispatcher& dispatcher) {
  return std::make_unique<AuditService>(dispatcher);
}

}  // namespace modcast
