#include "absl/container/flat_hash_set.h"
#include "client/cli/command.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

struct AuditCheckpointOptions {
  void Declare(Flags& flags) {
    flags.Word("FILE", file, "Where to save it")->required();
  }

  std::string file;
};

struct AuditVerifyOptions {
  void Declare(Flags& flags) {
    flags.Word("--checkpoint FILE", checkpoint, "And that it extends this");
  }

  std::string checkpoint;
};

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

absl::Status AuditCheckpointCommand(const Context& context,
                                    const AuditCheckpointOptions& options) {
  const fs::path file = context.directory / options.file;
  if (const auto old = ReadFile(file);
      old.ok() && !old->empty() && !AuditPosition::Parse(*old).ok()) {
    return absl::AlreadyExistsError(
        options.file + " exists and is not a checkpoint; name another file");
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const v1::GetExtentResponse extent, server->GetExtent());
  ASSIGN_OR_RETURN(const AuditPosition head, ParsePosition(extent.head()));
  RETURN_IF_ERROR(ReplaceFile(file, head.ToString() + "\n", {.sync = true}));
  report::Checkpoint report;
  report.set_sequence(static_cast<double>(head.sequence));
  report.set_hash(head.hash.Hex());
  return context.SayReport(
      report,
      absl::StrCat("Saved the log's head, at record ", head.sequence,
                   "; keep the file where the server cannot change it"));
}

absl::Status AuditVerifyCommand(const Context& context,
                                const AuditVerifyOptions& options) {
  std::optional<AuditPosition> checkpoint;
  if (const std::string& file = options.checkpoint; !file.empty()) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    ASSIGN_OR_RETURN(checkpoint, Annotate(AuditPosition::Parse(text), file));
  }
  ASSIGN_OR_RETURN(const auto server, context.OpenServer());
  ASSIGN_OR_RETURN(const AuditVerifier verified, Verify(*server, checkpoint));
  report::Verification report;
  report.set_records(static_cast<double>(verified.last() - verified.pruned()));
  report.set_pruned(static_cast<double>(verified.pruned()));
  return context.PrintReport(
      report,
      absl::StrCat("The log is intact: ",
                   Plural(verified.last() - verified.pruned(), "record"),
                   verified.pruned() > 0
                       ? absl::StrCat(", after ", verified.pruned(), " pruned")
                       : "",
                   checkpoint ? ", and it extends the checkpoint" : ""));
}

const Command kAuditCheckpoint("audit checkpoint", Task::kAudit,
                               "Save the log's head, to verify against later",
                               "modcast audit checkpoint audit.head",
                               AuditCheckpointCommand);

const Command kAuditVerify("audit verify", Task::kAudit,
                           "Check that the log is unaltered",
                           "modcast audit verify --checkpoint audit.head",
                           AuditVerifyCommand);

}  // namespace
}  // namespace modcast
