#include "client/publish/zip_archive.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/text.h"
#include "release/limits.h"

namespace modcast {
namespace {

using Consumer = absl::FunctionRef<absl::Status(absl::string_view)>;

// A kind of record: its signature, and the size of its fixed part.
struct Layout {
  absl::string_view signature;
  size_t size;

  bool Starts(absl::string_view bytes) const {
    return bytes.size() >= size && bytes.substr(0, 4) == signature;
  }
};

constexpr Layout kLocalHeader = {"PK\3\4", 30};
constexpr Layout kDirectoryEntry = {"PK\1\2", 46};
constexpr Layout kEnd = {"PK\5\6", 22};
constexpr Layout kEnd64 = {"PK\6\6", 56};
constexpr Layout kEnd64Locator = {"PK\6\7", 20};
constexpr size_t kLongestComment = 65535;
constexpr uint64_t kStored = 0;
// Deflate packs up to a thousand bytes into one, and they go to the disk.
constexpr uint64_t kMaxUnpackedSize = 4 * kMaxFileSize;

struct CentralDirectory {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t count = 0;  // As it claims.
};

absl::Status Damaged() {
  return Invalid("the archive is damaged, or is not a zip file");
}

absl::Status Overlapping() {
  return Invalid("the archive is damaged: its members overlap");
}

absl::Status TooManyMembers() {
  return Invalid("it has more than ", kMaxTreeEntries, " files");
}

// The little-endian number at `at`. Bytes beyond the end count as 0.
uint64_t Number(absl::string_view bytes, size_t at, size_t size) {
  uint64_t number = 0;
  for (size_t i = std::min(at + size, bytes.size()); i > at; --i) {
    number = number << 8 | static_cast<uint8_t>(bytes[i - 1]);
  }
  return number;
}

// A read beyond the end is the archive's fault.
absl::Status BlameArchive(const absl::Status& status) {
  return absl::IsDataLoss(status) ? Damaged() : status;
}

absl::StatusOr<CentralDirectory> FindDirectory(const File& archive) {
  ASSIGN_OR_RETURN(const uint64_t total, archive.Size());
  constexpr size_t kEnd64Size = kEnd64.size + kEnd64Locator.size;
  const uint64_t tail_size =
      std::min<uint64_t>(total, kEnd64Size + kEnd.size + kLongestComment);
  if (tail_size < kEnd.size) return Damaged();
  ASSIGN_OR_RETURN(const std::string bytes,
                   archive.ReadAt(total - tail_size, tail_size));
  const absl::string_view tail = bytes;
  const size_t end = tail.rfind(kEnd.signature, tail.size() - kEnd.size);
  if (end == absl::string_view::npos) return Damaged();
  const bool wide = end >= kEnd64Size &&
                    kEnd64.Starts(tail.substr(end - kEnd64Size)) &&
                    kEnd64Locator.Starts(tail.substr(end - kEnd64Locator.size));
  const absl::string_view record = tail.substr(wide ? end - kEnd64Size : end);
  const uint64_t size = wide ? Number(record, 40, 8) : Number(record, 12, 4);
  const uint64_t offset = wide ? Number(record, 48, 8) : Number(record, 16, 4);
  const uint64_t limit = total - record.size();
  if (size > limit || offset != limit - size) return Damaged();
  return CentralDirectory{offset, limit,
                          wide ? Number(record, 32, 8) : Number(record, 10, 2)};
}

// Takes the numbers that 32 bits did not hold from the zip64 extra field.
void Widen(ZipMember& member, absl::string_view extra) {
  constexpr uint64_t kZip64Field = 1;
  while (!extra.empty() && Number(extra, 0, 2) != kZip64Field) {
    extra.remove_prefix(
        std::min<size_t>(extra.size(), 4 + Number(extra, 2, 2)));
  }
  size_t at = 4;
  for (uint64_t* number : {&member.size, &member.stored_size, &member.offset}) {
    if (*number != UINT32_MAX || extra.empty()) continue;
    *number = Number(extra, at, 8);
    at += 8;
  }
}

// Reads the directory's entry at `at`, and moves past it.
absl::StatusOr<ZipMember> ReadEntry(const File& archive, uint64_t& at,
                                    uint64_t end) {
  if (end - at < kDirectoryEntry.size) return Damaged();
  ASSIGN_OR_RETURN(const std::string entry,
                   archive.ReadAt(at, kDirectoryEntry.size));
  const size_t name_size = Number(entry, 28, 2);
  const size_t extra_size = Number(entry, 30, 2);
  const uint64_t name_at = at + entry.size();
  at = name_at + name_size + extra_size + Number(entry, 32, 2);
  if (!kDirectoryEntry.Starts(entry) || at > end) return Damaged();
  ASSIGN_OR_RETURN(const std::string rest,
                   archive.ReadAt(name_at, name_size + extra_size));
  ZipMember member{.name = rest.substr(0, name_size),
                   .mode = static_cast<mode_t>(Number(entry, 40, 2)),
                   .size = Number(entry, 24, 4),
                   .stored_size = Number(entry, 20, 4),
                   .offset = Number(entry, 42, 4),
                   .method = Number(entry, 10, 2),
                   .checksum = Number(entry, 16, 4)};
  Widen(member, absl::string_view(rest).substr(name_size));
  return member;
}

absl::Status CheckLimits(const ZipMember& member) {
  if (member.name.size() > kMaxPathSize) {
    return Invalid("the path is longer than ", kMaxPathSize, " bytes");
  }
  return CheckFileSize(member.size);
}

// Gives each member a stretch of the archive before `end` as its own. Members
// that shared their bytes would let a small archive fill any disk.
absl::Status Partition(std::vector<ZipMember>& members, uint64_t end) {
  std::vector<ZipMember*> last_first;
  for (ZipMember& member : members) last_first.push_back(&member);
  std::ranges::sort(last_first, std::ranges::greater(), &ZipMember::offset);
  for (ZipMember* member : last_first) {
    if (member->offset >= end || member->stored_size > end - member->offset) {
      return Overlapping();
    }
    member->end = std::exchange(end, member->offset);
  }
  return absl::OkStatus();
}

absl::Status Inflate(const File& archive, uint64_t offset, uint64_t size,
                     Consumer consume) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    return absl::ResourceExhaustedError("out of memory");
  }
  const absl::Cleanup release = [&] { inflateEnd(&stream); };
  std::array<char, 1 << 17> buffer;
  return archive.ReadPieces(
      offset, size, [&](absl::string_view piece) -> absl::Status {
        stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
        stream.avail_in = piece.size();
        do {
          stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
          stream.avail_out = buffer.size();
          const int result = inflate(&stream, Z_NO_FLUSH);
          if (result != Z_OK && result != Z_STREAM_END &&
              result != Z_BUF_ERROR) {
            return Damaged();
          }
          RETURN_IF_ERROR(
              consume({buffer.data(), buffer.size() - stream.avail_out}));
        } while (stream.avail_out == 0);
        return absl::OkStatus();
      });
}

}  // namespace

absl::StatusOr<std::vector<ZipMember>> ListZip(const File& archive) {
  ASSIGN_OR_RETURN(const CentralDirectory directory, FindDirectory(archive));
  if (directory.count > kMaxTreeEntries) return TooManyMembers();
  std::vector<ZipMember> members;
  uint64_t total_size = 0;
  for (uint64_t at = directory.begin; at < directory.end;) {
    if (members.size() == kMaxTreeEntries) return TooManyMembers();
    ASSIGN_OR_RETURN(ZipMember member, ReadEntry(archive, at, directory.end));
    RETURN_IF_ERROR(Annotate(CheckLimits(member),
                             Printable(member.name.substr(0, kMaxNameSize))));
    total_size += member.size;
    members.push_back(std::move(member));
  }
  RETURN_IF_ERROR(Partition(members, directory.begin));
  if (total_size > kMaxUnpackedSize) {
    return Invalid("it unpacks to more than the limit of ",
                   kMaxUnpackedSize >> 30, " GiB for a wheel");
  }
  return members;
}

absl::Status ReadZipMember(const File& archive, const ZipMember& member,
                           Consumer consume) {
  if (member.method != kStored && member.method != Z_DEFLATED) {
    return Invalid("it is compressed with something other than deflate");
  }
  const auto header =
      archive.ReadAt(member.offset, kLocalHeader.size + member.name.size());
  RETURN_IF_ERROR(BlameArchive(header.status()));
  // No checksum covers the name, but the archive has it twice.
  if (!kLocalHeader.Starts(*header) || !header->ends_with(member.name) ||
      Number(*header, 26, 2) != member.name.size()) {
    return Damaged();
  }
  const uint64_t start =
      member.offset + header->size() + Number(*header, 28, 2);
  if (start + member.stored_size > member.end) return Overlapping();
  uLong checksum = 0;
  uint64_t left = member.size;
  const auto check = [&](absl::string_view piece) {
    if (piece.size() > left) return Invalid("it is longer than it says");
    left -= piece.size();
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()),
                       piece.size());
    return consume(piece);
  };
  RETURN_IF_ERROR(
      BlameArchive(member.method == kStored
                       ? archive.ReadPieces(start, member.stored_size, check)
                       : Inflate(archive, start, member.stored_size, check)));
  return left == 0 && checksum == member.checksum ? absl::OkStatus()
                                                  : Damaged();
}

}  // namespace modcast
