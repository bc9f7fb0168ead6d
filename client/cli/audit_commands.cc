#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/cli/audit_output.h"
#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "proto/audit_conversions.h"

namespace modcast {
namespace {

absl::StatusOr<v1::SearchRequest> SearchFor(const Arguments& arguments) {
  const Arguments::Filter& wanted = arguments.filter;
  v1::SearchRequest request;
  v1::SearchRequest::Filter& filter = *request.mutable_filter();
  filter.set_module(wanted.module);
  filter.set_distribution(wanted.distribution);
  filter.set_digest(wanted.digest);
  filter.set_release(wanted.release);
  filter.set_host(wanted.host);
  filter.set_identity(wanted.identity);
  filter.set_user(wanted.user);
  filter.set_kind(wanted.kind);
  RETURN_IF_ERROR(
      SetTimeRange(wanted.since, wanted.until, absl::LocalTimeZone(), filter));
  request.set_newest_first(arguments.reverse);
  request.set_limit(arguments.limit);
  request.set_follow(arguments.follow);
  return request;
}

absl::StatusOr<AuditPosition> ParsePosition(
    const v1::GetExtentResponse::Position& message) {
  ASSIGN_OR_RETURN(const Digest hash, Digest::FromBytes(message.hash()));
  return AuditPosition{message.sequence(), hash};
}

// The client does the checking, so a checkpoint holds even against the server.
absl::StatusOr<AuditVerifier> Verify(Server& server,
                                     std::optional<AuditPosition> checkpoint) {
  ASSIGN_OR_RETURN(const v1::GetExtentResponse extent, server.GetExtent());
  ASSIGN_OR_RETURN(const AuditPosition start, ParsePosition(extent.start()));
  ASSIGN_OR_RETURN(const AuditPosition head, ParsePosition(extent.head()));
  AuditVerifier verifier(start, head, checkpoint);
  absl::flat_hash_set<std::string> checked_sets;
  ProgressBar bar;
  v1::SearchRequest request;
  request.set_check_indexes(true);
  absl::Status status = server.Search(
      request, [&](const v1::SearchResponse& page) -> absl::Status {
        for (const v1::ModuleSet& set : page.sets()) {
          if (!checked_sets.insert(Digest::Of(set.SerializeAsString()).Hex())
                   .second)
            continue;
          RETURN_IF_ERROR(Annotate(FromProto(set).status(),
                                   "the audit log has been altered"));
        }
        for (const v1::SearchResponse::Entry& entry : page.entries()) {
          ASSIGN_OR_RETURN(const AuditRecord record, FromProto(entry.record()));
          ASSIGN_OR_RETURN(const Digest hash, Digest::FromBytes(entry.hash()));
          RETURN_IF_ERROR(verifier.Add(record, hash));
        }
        bar.Update("Verifying", verifier.last() - start.sequence,
                   head.sequence - start.sequence);
        return absl::OkStatus();
      });
  if (status.ok()) status = verifier.Finish();
  if (status.ok()) return verifier;
  const auto now = server.GetExtent();
  if (now.ok() && now->start().sequence() != start.sequence) {
    return absl::AbortedError(
        "the log was pruned while it was being verified; verify again");
  }
  return status;
}

}  // namespace

absl::Status AuditCommand(const Context& context) {
  ASSIGN_OR_RETURN(v1::SearchRequest request, SearchFor(context.arguments));
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  RETURN_IF_ERROR(server->GetExtent().status());
  RecordPrinter printer(context.arguments);
  bool reported_outage = false;
  while (true) {
    const absl::Status status =
        server->Search(request, [&](const v1::SearchResponse& page) {
          for (const auto& entry : page.entries())
            request.set_after(entry.record().sequence());
          reported_outage = false;
          return printer.Print(page);
        });
    if (status.ok()) break;
    if (!request.follow() || !absl::IsUnavailable(status)) {
      return request.after() > 0 ? Annotate(status, "the results are cut short")
                                 : status;
    }
    if (!std::exchange(reported_outage, true)) {
      Say(absl::StrCat("modcast: ", status.message(), "; waiting for it"));
    }
    absl::SleepFor(absl::Milliseconds(500));
  }
  printer.Finish();
  if (request.after() == 0 && !context.arguments.json) Say("No record matches");
  return absl::OkStatus();
}

absl::Status AuditCheckpointCommand(const Context& context) {
  const fs::path file = context.directory / context.arguments.name;
  if (const auto old = ReadFile(file);
      old.ok() && !old->empty() && !AuditPosition::Parse(*old).ok()) {
    return absl::AlreadyExistsError(
        context.arguments.name +
        " exists and is not a checkpoint; name another file");
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::GetExtentResponse extent, server->GetExtent());
  ASSIGN_OR_RETURN(const AuditPosition head, ParsePosition(extent.head()));
  RETURN_IF_ERROR(ReplaceFile(file, head.ToString() + "\n", {.sync = true}));
  report::Checkpoint report;
  report.set_sequence(static_cast<double>(head.sequence));
  report.set_hash(head.hash.Hex());
  if (context.arguments.json) {
    PrintJson(report);
  } else {
    Say(absl::StrCat("Saved the log's head, at record ", head.sequence,
                     "; keep the file where the server cannot change it"));
  }
  return absl::OkStatus();
}

absl::Status AuditVerifyCommand(const Context& context) {
  std::optional<AuditPosition> checkpoint;
  if (const std::string& file = context.arguments.name; !file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    ASSIGN_OR_RETURN(checkpoint, Annotate(AuditPosition::Parse(text), file));
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const AuditVerifier verified, Verify(*server, checkpoint));
  report::Verification report;
  report.set_records(static_cast<double>(verified.last() - verified.pruned()));
  report.set_pruned(static_cast<double>(verified.pruned()));
  if (context.arguments.json) {
    PrintJson(report);
  } else {
    PrintLine(absl::StrCat(
        "The log is intact: ",
        Plural(verified.last() - verified.pruned(), "record"),
        verified.pruned() > 0
            ? absl::StrCat(", after ", verified.pruned(), " pruned")
            : "",
        checkpoint ? ", and it extends the checkpoint" : ""));
  }
  return absl::OkStatus();
}

absl::Status AuditUnusedCommand(const Context& context) {
  ASSIGN_OR_RETURN(const Ref ref, context.RefOrChannel(context.arguments.ref));
  ASSIGN_OR_RETURN(const v1::SearchRequest search,
                   SearchFor(context.arguments));
  v1::ListUnusedRequest request;
  request.set_ref(ref.str());
  *request.mutable_since() = search.filter().since();
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  std::vector<std::vector<std::string>> rows = {
      {"DISTRIBUTION", "UNUSED", "SIZE"}};
  RETURN_IF_ERROR(server->ListUnused(request, [&](const v1::Unused& unused) {
    report::Unused report;
    report.set_distribution(unused.distribution());
    report.set_version(unused.version());
    if (!unused.module().empty()) report.set_module(unused.module());
    report.set_size(static_cast<double>(unused.size()));
    if (context.arguments.json) PrintJson(report);
    rows.push_back({unused.distribution(),
                    report.has_module() ? unused.module() : "(all of it)",
                    FormatBytes(unused.size())});
    return absl::OkStatus();
  }));
  if (context.arguments.json) return absl::OkStatus();
  rows.size() > 1 ? PrintTable(rows) : Say("Every module has been imported");
  return absl::OkStatus();
}

}  // namespace modcast
