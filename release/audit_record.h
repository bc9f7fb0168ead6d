#ifndef MODCAST_RELEASE_AUDIT_RECORD_H_
#define MODCAST_RELEASE_AUDIT_RECORD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "release/digest.h"

namespace modcast {

// The names of the modules that one record is about. Records point at a set by
// its digest, so that many can share it.
class ModuleSet {
 public:
  static constexpr size_t kMaxEncodedSize = size_t{64} << 20;

  // Sorts the names, and drops repeats.
  explicit ModuleSet(std::vector<std::string> names);
  // Reads what Pack() wrote. Refuses all but the set with this digest.
  static absl::StatusOr<ModuleSet> Unpack(const Digest& digest,
                                          absl::string_view packed);

  const std::vector<std::string>& names() const { return names_; }
  const Digest& digest() const { return digest_; }
  bool Contains(const std::string& name) const;
  // The names that fit a glob; all for "".
  std::vector<std::string> Matching(const std::string& glob) const;
  // The names that are not below another name of the set.
  std::vector<std::string> TopLevel() const;
  // Its encoding, as one zstd frame.
  std::string Pack() const;

 private:
  std::string Encode() const;

  std::vector<std::string> names_;
  Digest digest_;
};

// One entry of the audit log (docs/reference/audit-records.md has what the
// fields mean).
struct AuditRecord {
  // This record's link of the chain. `previous` is all zeros for the first.
  Digest HashAfter(const Digest& previous) const;

  int64_t sequence = 0;  // From 1.
  absl::Time received;   // By the server. It never goes back along the log.
  absl::Time time;       // When it happened; never after `received`.
  std::string kind;
  std::string identity;
  std::string peer;
  std::string host;
  std::string user;
  int64_t pid = 0;
  std::string program;
  std::string process;  // Random bytes that name the process; "" if none.
  bool last = false;    // Whether the process has ended.
  std::string ref;
  std::optional<Digest> release;
  std::optional<Digest> modules;
  std::string detail;
};

// The kinds of record that hosts tell of. The server sees the others itself.
bool IsToldByHosts(absl::string_view kind);
// "host" or "server". The server records gaps of its own too, with no identity.
absl::string_view SourceOf(absl::string_view kind, absl::string_view identity);
absl::Status CheckAuditKind(absl::string_view kind);

// A place in the chain.
struct AuditPosition {
  // Reads what ToString() wrote: "1234 9f86d0...".
  static absl::StatusOr<AuditPosition> Parse(absl::string_view text);
  std::string ToString() const;

  friend bool operator==(const AuditPosition&, const AuditPosition&) = default;

  int64_t sequence = 0;
  Digest hash;
};

// Checks a whole log, one record after another. Errors are DataLoss.
class AuditVerifier {
 public:
  // The log is said to run from just after `start` to `head`, or further.
  // `checkpoint` is a head from before.
  AuditVerifier(AuditPosition start, AuditPosition head,
                std::optional<AuditPosition> checkpoint)
      : start_(start), head_(head), checkpoint_(checkpoint), reached_(start) {}

  absl::Status Add(const AuditRecord& record, const Digest& stored_hash);
  absl::Status Finish() const;

  // The last record that retention has removed; 0 if none.
  int64_t pruned() const { return start_.sequence; }
  int64_t last() const { return reached_.sequence; }

 private:
  absl::Status CheckReached() const;

  const AuditPosition start_;
  const AuditPosition head_;
  const std::optional<AuditPosition> checkpoint_;
  AuditPosition reached_;
  AuditPosition pruned_;  // As the last "prune" record has it.
};

}  // namespace modcast

#endif  // MODCAST_RELEASE_AUDIT_RECORD_H_
