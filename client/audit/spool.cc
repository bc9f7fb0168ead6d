#include "client/audit/spool.h"

#include <sys/random.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "base/compression.h"
#include "proto/conversions.h"
#include "release/encoding.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

constexpr absl::string_view kFormat = "modcast batch 1";

struct Contents {
  v1::ReportRequest request;
  std::vector<LogProgress> progress;
};

std::string Encode(const Contents& contents) {
  Encoder out(kFormat);
  out.Number(contents.progress.size());
  for (const LogProgress& progress : contents.progress) {
    out.String(progress.name);
    out.Number(progress.offset);
    out.Number(progress.ended);
  }
  out.String(contents.request.SerializeAsString());
  return Compress(std::move(out).Finish(), /*level=*/1);
}

absl::StatusOr<Contents> Decode(absl::string_view frame) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   Decompress(frame, kMaxEncodingSize));
  Decoder in(kFormat, bytes);
  Contents contents;
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    contents.progress.push_back(
        {std::string(in.String()), in.Number(), in.Number() != 0});
  }
  const bool parsed =
      contents.request.ParseFromString(std::string(in.String()));
  RETURN_IF_ERROR(in.Finish());
  if (!parsed) return DataLoss("a batch is damaged");
  for (const LogProgress& progress : contents.progress) {
    RETURN_IF_ERROR(CheckFileName(progress.name));
  }
  return contents;
}

// Only a batch that is gone counts as empty. Other faults may pass.
absl::StatusOr<std::string> ReadBatch(const fs::path& path) {
  absl::StatusOr<std::string> frame = ReadFile(path);
  if (absl::IsNotFound(frame.status())) return "";
  return frame;
}

std::string RandomId() {
  std::string id(16, '\0');
  if (getrandom(id.data(), id.size(), 0) != std::ssize(id)) std::abort();
  return id;
}

uint64_t SizeOnDisk(size_t bytes) {
  constexpr uint64_t kBlockSize = 4096;
  return (bytes / kBlockSize + 1) * kBlockSize;
}

}  // namespace

Spool::Spool(fs::path directory, fs::path logs)
    : directory_(std::move(directory)),
      logs_(std::move(logs)),
      id_(RandomId()) {}

absl::StatusOr<Spool> Spool::Open(fs::path directory, fs::path logs) {
  Spool spool(std::move(directory), std::move(logs));
  const auto entries = ListDirectory(spool.directory_);
  if (absl::IsNotFound(entries.status())) return spool;
  RETURN_IF_ERROR(entries.status());
  for (const fs::path& path : *entries) {
    uint64_t number = 0;
    if (!absl::SimpleAtoi(path.filename().native(), &number)) {
      unlink(path.c_str());  // It was being written.
      continue;
    }
    ASSIGN_OR_RETURN(const std::string frame, ReadBatch(path));
    Batch& batch =
        spool.batches_.emplace_back(Batch{path, SizeOnDisk(frame.size())});
    batch.unapplied = Decode(frame).value_or(Contents()).progress;
    spool.last_file_ = number;
    spool.size_ += batch.size;
    spool.ApplyProgress(batch);
  }
  return spool;
}

void Spool::Add(const std::vector<ToldRecord>& records,
                std::vector<LogProgress> progress) {
  Contents contents{.progress = std::move(progress)};
  contents.request.set_spool(id_);
  contents.request.set_number(++last_number_);
  absl::flat_hash_set<Digest> sets;
  for (const auto& [record, modules] : records) {
    v1::Record& message = *contents.request.add_records() = ToProto(record);
    if (modules.empty()) continue;
    const ModuleSet set(modules);
    message.set_modules(std::string(set.digest().bytes()));
    if (sets.insert(set.digest()).second)
      *contents.request.add_sets() = ToProto(set);
  }
  std::string frame = Encode(contents);
  Batch batch{
      directory_ / absl::StrCat(absl::Dec(++last_file_, absl::kZeroPad16)),
      SizeOnDisk(frame.size()), std::move(contents.progress)};
  if (!MakeDirectories(directory_).ok() ||
      !ReplaceFile(batch.path, frame).ok()) {
    batch.unwritten = std::move(frame);
  }
  size_ += batch.size;
  batches_.push_back(std::move(batch));
}

void Spool::ApplyProgress(Batch& batch) const {
  for (const LogProgress& progress : std::exchange(batch.unapplied, {})) {
    progress.Apply(logs_).IgnoreError();
  }
}

absl::Status Spool::Drain(Sender send, int64_t& lost) {
  for (; !batches_.empty(); batches_.pop_front()) {
    Batch& batch = batches_.front();
    ASSIGN_OR_RETURN(const std::string frame, batch.unwritten
                                                  ? *batch.unwritten
                                                  : ReadBatch(batch.path));
    const absl::StatusOr<Contents> contents = Decode(frame);
    const absl::Status sent =
        contents.ok() ? send(contents->request) : absl::OkStatus();
    if (!sent.ok() && !absl::IsInvalidArgument(sent)) return sent;
    lost += !contents.ok() || !sent.ok();
    ApplyProgress(batch);
    unlink(batch.path.c_str());
    size_ -= batch.size;
  }
  return absl::OkStatus();
}

void Spool::Persist() {
  for (Batch& batch : batches_) {
    if (batch.unapplied.empty() && !batch.unwritten) continue;
    const absl::StatusOr<std::string> frame =
        batch.unwritten ? *batch.unwritten : ReadBatch(batch.path);
    // Later progress would cover the entries of a batch that is not safe yet.
    if (!frame.ok() || !MakeDirectories(directory_).ok() ||
        !ReplaceFile(batch.path, *frame, {.sync = true}).ok()) {
      return;
    }
    batch.unwritten.reset();
    ApplyProgress(batch);
  }
}

}  // namespace modcast
