#include "client/audit/process_log.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "release/limits.h"

namespace modcast {
namespace {

// The file starts with the offset up to which it has been spooled.
constexpr uint64_t kHeaderSize = sizeof(uint64_t);
// Imports further apart than this get records, and so times, of their own.
constexpr absl::Duration kLongestRecord = absl::Seconds(10);
// A file that says nothing for this long was left by a crash.
constexpr absl::Duration kLongestStart = absl::Minutes(1);

absl::StatusOr<uint64_t> ReadSpooledOffset(const File& file) {
  ASSIGN_OR_RETURN(const std::string header, file.ReadAt(0, kHeaderSize));
  uint64_t offset = 0;
  std::memcpy(&offset, header.data(), kHeaderSize);
  return std::max(offset, kHeaderSize);
}

// The whole entries from `offset` on. What is not yet written is all NULs.
absl::StatusOr<std::string> ReadEntries(const File& file, uint64_t offset,
                                        uint64_t size) {
  constexpr uint64_t kPieceSize = 16 << 10;
  std::string text;
  while (offset + text.size() < size) {
    const uint64_t at = offset + text.size();
    ASSIGN_OR_RETURN(const std::string piece,
                     file.ReadAt(at, std::min(kPieceSize, size - at)));
    const size_t end = piece.find('\0');
    text.append(piece, 0, end);
    if (end != std::string::npos) break;
  }
  text.resize(text.rfind('\n') + 1);
  return text;
}

// Text that the server will take.
std::string Clean(absl::string_view text) {
  std::string clean = IsUtf8(text) ? std::string(text) : Printable(text);
  clean.resize(std::min(clean.size(), kMaxRecordTextSize));
  while (!IsUtf8(clean)) clean.pop_back();
  return clean;
}

std::string UserName(uid_t uid) {
  passwd entry;
  passwd* found = nullptr;
  std::array<char, 4096> buffer;
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? Clean(found->pw_name) : absl::StrCat(uid);
}

}  // namespace

absl::Status LogProgress::Apply(const fs::path& directory) const {
  const fs::path path = directory / name;
  if (ended) {
    return RemoveFile(path);
  }
  const absl::StatusOr<File> file = File::Open(path, O_RDWR);
  if (absl::IsNotFound(file.status())) return absl::OkStatus();
  RETURN_IF_ERROR(file.status());
  if (ReadSpooledOffset(*file).value_or(0) >= offset) return absl::OkStatus();
  return file->WriteAt(0,
                       {reinterpret_cast<const char*>(&offset), kHeaderSize});
}

absl::Status ProcessLog::Poll() {
  if (ended_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const File file, File::Open(path_, O_RDONLY));
  // The lock comes first: if it is free, what is read next is all there will
  // be.
  ASSIGN_OR_RETURN(const bool unlocked, file.TryLock());
  struct stat info;
  if (fstat(file.fd(), &info) != 0) return FileError("inspect", path_);
  owner_ = info.st_uid;
  if (read_ == 0) {
    read_ = kHeaderSize;
    taken_ = ReadSpooledOffset(file).value_or(kHeaderSize);
  }
  ASSIGN_OR_RETURN(const std::string text,
                   ReadEntries(file, read_, info.st_size));
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = text.find('\n', begin);
    AddEntry({&text[begin], end - begin}, /*is_new=*/read_ + begin >= taken_);
  }
  read_ += text.size();
  const absl::Time modified = absl::TimeFromTimespec(info.st_mtim);
  if (unlocked && !process_ && absl::Now() - modified > kLongestStart) {
    return DataLoss("a process's log is empty");
  }
  ended_ |= unlocked && process_;
  return absl::OkStatus();
}

void ProcessLog::Identify(absl::Span<const std::string> fields,
                          absl::Time time) {
  const std::string id = path_.filename().string().substr(0, 32);
  AuditRecord& process =
      process_.emplace(AuditRecord{.time = time,
                                   .host = fields[3],
                                   .user = UserName(owner_),
                                   .program = fields[4],
                                   .process = absl::HexStringToBytes(id),
                                   .ref = fields[2]});
  if (!absl::SimpleAtoi(fields[0], &process.pid)) process.pid = 0;
  if (const auto release = Digest::FromHex(fields[1]); release.ok())
    process.release = *release;
  pending_since_ = time;
}

ToldRecord& ProcessLog::NewRecord(absl::string_view kind, absl::Time time) {
  if (pending_.empty() && taken_ > kHeaderSize) pending_since_ = time;
  ToldRecord& told = pending_.emplace_back(ToldRecord{.record = *process_});
  told.record.kind = std::string(kind);
  told.record.time = time;
  return told;
}

ToldRecord& ProcessLog::RecordFor(const std::string& kind,
                                  const std::string& module,
                                  const std::string& origin, absl::Time time) {
  // Imports share a record, and so does a shadowed package with its modules.
  for (ToldRecord& told : pending_ | std::views::reverse) {
    if (told.modules.empty() || time - told.record.time >= kLongestRecord)
      break;
    if (kind == "i" ? told.record.kind == "import"
                    : told.record.kind == kind &&
                          module.starts_with(told.modules[0] + ".")) {
      return told;
    }
  }
  ToldRecord& told = NewRecord(kind == "i" ? "import" : kind, time);
  told.record.detail = origin;
  return told;
}

void ProcessLog::AddEntry(absl::string_view line, bool is_new) {
  std::vector<std::string> fields = absl::StrSplit(line, '\t');
  int64_t nanoseconds = 0;
  if (fields.size() < 3 || !absl::SimpleAtoi(fields[1], &nanoseconds)) return;
  for (std::string& field : fields) field = Clean(field);
  if (fields[0] == "inherited") {
    if (is_new) inherited_.assign(fields.begin() + 2, fields.end());
    // The server would refuse the whole batch for it.
    std::erase(inherited_, "");
    return;
  }
  fields.resize(7);
  const std::string& kind = fields[0];
  const absl::Time time = absl::FromUnixMicros(nanoseconds / 1000);
  if (kind == "start" || kind == "swap" || kind == "used") {
    const auto release = Digest::FromHex(fields[kind == "start" ? 3 : 2]);
    if (release.ok()) releases_.insert(*release);
  }
  if (kind == "start")
    return Identify(absl::MakeConstSpan(fields).subspan(2), time);
  if (!process_) return;

  std::string detail = fields[2];
  if (kind == "swap") {
    detail = process_->release ? "from " + process_->release->Hex() : "";
    if (const auto release = Digest::FromHex(fields[2]); release.ok())
      process_->release = *release;
    process_->ref = fields[3];
  }
  ended_ |= kind == "exit";
  if (!is_new || kind == "exit") return;
  if (kind == "i" || kind == "shadowed") {
    if (!fields[2].empty())
      RecordFor(kind, fields[2], fields[3], time).modules.push_back(fields[2]);
  } else if (IsToldByHosts(kind)) {
    NewRecord(kind, time).record.detail = std::move(detail);
  }
}

std::optional<ProcessLog::Harvest> ProcessLog::Take(absl::Time cutoff) {
  const bool is_first = taken_ <= kHeaderSize;
  // A time in the future, from a clock that was set back, must not hold it up.
  const bool due = (is_first || !pending_.empty()) &&
                   (pending_since_ <= cutoff || pending_since_ > absl::Now());
  if (!process_ || (!ended_ && !due)) return std::nullopt;
  if (!inherited_.empty() && !(pending_.empty() && ended_)) {
    NewRecord("fork", process_->time).modules = std::exchange(inherited_, {});
    std::ranges::rotate(pending_, pending_.end() - 1);
  }
  // A process that came and went without running served code leaves no record.
  if (pending_.empty() && !(is_first && ended_)) {
    NewRecord(ended_ ? "exit" : "start", ended_ ? absl::Now() : process_->time);
  }
  if (!pending_.empty()) pending_.back().record.last = ended_;
  taken_ = read_;
  return Harvest{.records = std::exchange(pending_, {}),
                 .progress = {path_.filename(), read_, ended_},
                 .whole = is_first && ended_};
}

ToldRecord GapRecord(const std::string& host, std::string detail) {
  return {.record = {.time = absl::Now(),
                     .kind = "gap",
                     .host = Clean(host),
                     .user = UserName(geteuid()),
                     .detail = std::move(detail)}};
}

}  // namespace modcast
