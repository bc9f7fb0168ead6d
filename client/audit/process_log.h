#ifndef MODCAST_CLIENT_AUDIT_PROCESS_LOG_H_
#define MODCAST_CLIENT_AUDIT_PROCESS_LOG_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/file.h"
#include "release/audit_record.h"

namespace modcast {

// The directory of an upstream that holds the logs.
inline constexpr char kProcessLogs[] = "processes";

// A record, with the names of its modules.
struct ToldRecord {
  AuditRecord record;
  std::vector<std::string> modules;
};

// How far a process's log has been turned into records.
struct LogProgress {
  // Makes that last, or for a process that has ended removes its log. Repeating
  // it, even after later progress, is harmless.
  absl::Status Apply(const fs::path& directory) const;

  std::string name;
  uint64_t offset = 0;
  bool ended = false;
};

// Reads the file in which one Python process marks what it does
// (docs/reference/host-formats.md). The process holds a lock on it for as long
// as it lives.
class ProcessLog {
 public:
  struct Harvest {
    std::vector<ToldRecord> records;
    LogProgress progress;
    // Whether these are all the records that the process will ever have.
    bool whole = false;
  };

  explicit ProcessLog(fs::path path) : path_(std::move(path)) {}

  // Reads what the process has added.
  absl::Status Poll();

  // Takes the process as ended, because its log can no longer be read.
  void GiveUp() { ended_ = true; }

  // Takes what was read, once the process has ended or something has waited
  // since `cutoff`. Waiting makes a program's start one set of modules, the
  // same each time.
  std::optional<Harvest> Take(absl::Time cutoff);

  // Who the process is, and what it runs now. Unset until it has said.
  const std::optional<AuditRecord>& process() const { return process_; }
  // All that it has run. It may have paths into the view of each.
  const std::set<Digest>& releases() const { return releases_; }
  bool ended() const { return ended_; }
  bool is_running() const { return process_ && !ended_; }

 private:
  void AddEntry(absl::string_view line, bool is_new);
  void Identify(absl::Span<const std::string> fields, absl::Time time);
  ToldRecord& RecordFor(const std::string& kind, const std::string& module,
                        const std::string& origin, absl::Time time);
  ToldRecord& NewRecord(absl::string_view kind, absl::Time time);

  const fs::path path_;
  uint64_t read_ = 0;   // Where the next entry starts; 0 before the first poll.
  uint64_t taken_ = 0;  // Where the entries that have been taken end.
  uid_t owner_ = 0;
  bool ended_ = false;
  std::optional<AuditRecord> process_;
  std::set<Digest> releases_;
  std::vector<std::string> inherited_;  // What a fork found imported.
  std::vector<ToldRecord> pending_;
  absl::Time pending_since_;
};

// A record that says that others were lost.
ToldRecord GapRecord(const std::string& host, std::string detail);

}  // namespace modcast

#endif  // MODCAST_CLIENT_AUDIT_PROCESS_LOG_H_
