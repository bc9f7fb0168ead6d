#include "release/audit_record.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/compression.h"
#include "base/text.h"
#include "release/encoding.h"
#include "release/limits.h"

namespace modcast {
namespace {

constexpr absl::string_view kSetFormat = "modcast modules 1";

constexpr auto kToldKinds = std::to_array<absl::string_view>(
    {"import", "shadowed", "fork", "start", "exit", "swap", "swap-failed",
     "restart-required", "gap"});
constexpr auto kSeenKinds = std::to_array<absl::string_view>(
    {"fetch", "publish", "promote", "rollback", "yank", "unyank", "token",
     "denied", "prune", "collect", "backup"});

template <typename... Pieces>
absl::Status Altered(const Pieces&... pieces) {
  return DataLoss("the audit log has been altered: ", pieces...);
}

}  // namespace

ModuleSet::ModuleSet(std::vector<std::string> names)
    : names_(std::move(names)) {
  std::ranges::sort(names_);
  names_.erase(std::ranges::unique(names_).begin(), names_.end());
  digest_ = Digest::Of(Encode());
}

absl::StatusOr<ModuleSet> ModuleSet::Unpack(const Digest& digest,
                                            absl::string_view packed) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   Decompress(packed, kMaxEncodedSize));
  if (Digest::Of(bytes) != digest) {
    return DataLoss("a set of modules does not match its digest");
  }
  Decoder in(kSetFormat, bytes);
  ModuleSet set(in.SortedStrings());
  RETURN_IF_ERROR(in.Finish());
  const auto is_name = [](const std::string& name) {
    return !name.empty() && name.size() <= kMaxPathSize && IsUtf8(name) &&
           name.find('\0') == std::string::npos;
  };
  if (!std::ranges::all_of(set.names(), is_name)) {
    return Invalid("a set of modules must hold sorted, distinct UTF-8 names");
  }
  return set;
}

bool ModuleSet::Contains(const std::string& name) const {
  return std::ranges::binary_search(names_, name);
}

std::vector<std::string> ModuleSet::Matching(const std::string& glob) const {
  std::vector<std::string> names = names_;
  std::erase_if(names, [&](const std::string& name) {
    return !glob.empty() && fnmatch(glob.c_str(), name.c_str(), 0) != 0;
  });
  return names;
}

std::vector<std::string> ModuleSet::TopLevel() const {
  std::vector<std::string> names;
  for (const std::string& name : names_) {
    if (names.empty() || !name.starts_with(names.back() + "."))
      names.push_back(name);
  }
  return names;
}

std::string ModuleSet::Pack() const { return Compress(Encode(), /*level=*/3); }

std::string ModuleSet::Encode() const {
  Encoder out(kSetFormat);
  out.Strings(names_);
  return std::move(out).Finish();
}

Digest AuditRecord::HashAfter(const Digest& previous) const {
  Encoder out("modcast audit 1");
  out.Hash(previous);
  for (const int64_t number : {sequence, absl::ToUnixMicros(received),
                               absl::ToUnixMicros(time), pid, int64_t{last}}) {
    out.Number(number);
  }
  for (const std::string* text : {&kind, &identity, &peer, &host, &user,
                                  &program, &process, &ref, &detail}) {
    out.String(*text);
  }
  out.String(release ? release->bytes() : "");
  out.String(modules ? modules->bytes() : "");
  return Digest::Of(std::move(out).Finish());
}

bool IsToldByHosts(absl::string_view kind) {
  return std::ranges::count(kToldKinds, kind) > 0;
}

absl::string_view SourceOf(absl::string_view kind, absl::string_view identity) {
  return IsToldByHosts(kind) && !identity.empty() ? "host" : "server";
}

absl::Status CheckAuditKind(absl::string_view kind) {
  if (IsToldByHosts(kind) || std::ranges::count(kSeenKinds, kind) > 0) {
    return absl::OkStatus();
  }
  return Invalid("there is no kind '", Printable(kind.substr(0, 80)),
                 "'; the kinds are ", absl::StrJoin(kToldKinds, ", "), ", ",
                 absl::StrJoin(kSeenKinds, ", "));
}

absl::StatusOr<AuditPosition> AuditPosition::Parse(absl::string_view text) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(Trim(text), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  AuditPosition position;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &position.sequence) ||
      position.sequence < 0) {
    return Invalid("a checkpoint is a record's number and its hash");
  }
  ASSIGN_OR_RETURN(position.hash, Digest::FromHex(words[1]));
  return position;
}

std::string AuditPosition::ToString() const {
  return absl::StrCat(sequence, " ", hash.Hex());
}

absl::Status AuditVerifier::CheckReached() const {
  if (last() == head_.sequence && reached_ != head_) {
    return Altered("record ", last(), " is not the one at its head");
  }
  if (checkpoint_ && last() == checkpoint_->sequence &&
      reached_ != *checkpoint_) {
    return Altered("the records up to ", last(),
                   " are not those of the checkpoint");
  }
  return absl::OkStatus();
}

absl::Status AuditVerifier::Add(const AuditRecord& record,
                                const Digest& stored_hash) {
  RETURN_IF_ERROR(CheckReached());
  if (record.sequence != reached_.sequence + 1) {
    return Altered("record ", reached_.sequence + 1, " is missing");
  }
  if (record.HashAfter(reached_.hash) != stored_hash) {
    return Altered("record ", record.sequence, " was changed or moved");
  }
  if (record.kind == "prune") {
    ASSIGN_OR_RETURN(pruned_, AuditPosition::Parse(record.detail));
  }
  reached_ = {record.sequence, stored_hash};
  return absl::OkStatus();
}

absl::Status AuditVerifier::Finish() const {
  RETURN_IF_ERROR(CheckReached());
  if (start_ != pruned_) {
    return Altered("it starts after record ", pruned(),
                   ", which is not where retention left it");
  }
  if (last() < head_.sequence) {
    return Altered("it ends at record ", last(), ", but its head is ",
                   head_.sequence);
  }
  if (checkpoint_ && last() < checkpoint_->sequence) {
    return Altered("it ends at record ", last(), ", before the checkpoint at ",
                   checkpoint_->sequence);
  }
  if (checkpoint_ && checkpoint_->sequence < pruned()) {
    return FailedPrecondition(
        "the checkpoint is at record ", checkpoint_->sequence,
        ", but records up to ", pruned(),
        " have been pruned, so it proves nothing; use a later one");
  }
  return absl::OkStatus();
}

}  // namespace modcast
