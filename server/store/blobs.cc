#include "server/store/blobs.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/compression.h"
#include "release/limits.h"
#include "server/store/claims.h"
#include "server/store/values.h"

namespace modcast {
namespace {

constexpr absl::Duration kLeaseTime = absl::Hours(24);

absl::Status Lease(sql::Transaction& txn, const Digest& digest,
                   const Identity& identity) {
  return txn.Execute(
      "INSERT INTO leases (digest, token, expires_at) VALUES ($1, $2, $3)"
      " ON CONFLICT (digest, token) DO UPDATE SET expires_at = $3",
      {Column(digest), identity.name, Column(absl::Now() + kLeaseTime)});
}

absl::Status Insert(sql::Transaction& txn, const NewBlob& blob, int64_t size) {
  constexpr absl::string_view kInsert =
      "INSERT INTO blobs (digest, size, compressed) VALUES ($1, $2, $3)"
      " ON CONFLICT DO NOTHING RETURNING 1";
  if (blob.chunks.empty()) {
    return txn.Execute(kInsert,
                       {Column(blob.digest), size, sql::Blob{blob.compressed}});
  }
  ASSIGN_OR_RETURN(
      const auto inserted,
      txn.QueryInteger(kInsert, {Column(blob.digest), size, sql::Value()}));
  if (!inserted) return absl::OkStatus();
  int64_t ordinal = 0;
  for (const Digest& chunk : blob.chunks) {
    RETURN_IF_ERROR(txn.Execute(
        "INSERT INTO blob_chunks (digest, ordinal, chunk) VALUES ($1, $2, $3)",
        {Column(blob.digest), ordinal++, Column(chunk)}));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Unpack(const Digest& digest,
                                   absl::string_view compressed) {
  return Annotate(Decompress(compressed, kChunkSize),
                  "stored blob " + digest.Hex());
}

// `ranges`, cut so that none crosses the end of a chunk.
std::vector<BlobRange> CutAtChunks(absl::Span<const BlobRange> ranges) {
  std::vector<BlobRange> pieces;
  for (auto [digest, offset, size] : ranges) {
    while (size > 0) {
      const size_t taken = std::min(size, kChunkSize - offset % kChunkSize);
      pieces.push_back({digest, offset, taken});
      offset += taken;
      size -= taken;
    }
  }
  return pieces;
}

}  // namespace

absl::StatusOr<std::vector<std::optional<uint64_t>>> Blobs::SizesOf(
    sql::Transaction& txn, absl::Span<const Digest> digests) {
  std::vector<std::optional<uint64_t>> sizes(digests.size());
  RETURN_IF_ERROR(txn.QueryEach("SELECT size FROM blobs WHERE digest = $1",
                                ForEach(digests),
                                [&](size_t i, const sql::Row& row) {
                                  sizes[i] = row.Integer(0);
                                  return absl::OkStatus();
                                }));
  return sizes;
}

absl::StatusOr<std::vector<Digest>> Blobs::FindMissing(
    absl::Span<const Digest> digests, const Identity& identity) {
  std::set<Digest> leased;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const auto sizes, SizesOf(txn, digests));
    std::vector<Digest> present;
    for (size_t i = 0; i < digests.size(); ++i) {
      if (sizes[i]) present.push_back(digests[i]);
    }
    ASSIGN_OR_RETURN(const auto denied,
                     Claims(txn, identity).Unusable(present));
    leased = {present.begin(), present.end()};
    for (const Digest& digest : denied) leased.erase(digest);
    for (const Digest& digest : leased) {
      RETURN_IF_ERROR(Lease(txn, digest, identity));
    }
    return absl::OkStatus();
  }));
  std::vector<Digest> missing;
  for (const Digest& digest : digests) {
    if (!leased.contains(digest)) missing.push_back(digest);
  }
  return missing;
}

absl::StatusOr<uint64_t> Blobs::Verify(const NewBlob& blob) {
  const std::string name = "blob " + blob.digest.Hex();
  if (blob.chunks.size() > kMaxFileSize / kChunkSize) {
    return Invalid(name, " is larger than ", kMaxFileSize >> 30, " GiB");
  }
  Hasher hasher;
  uint64_t size = 0;
  if (blob.chunks.empty()) {
    const auto bytes = Decompress(blob.compressed, kChunkSize);
    if (!bytes.ok()) return Invalid(name, ": ", bytes.status().message());
    hasher.Update(*bytes);
    size = bytes->size();
  }
  for (size_t i = 0; i < blob.chunks.size(); ++i) {
    if (size != i * kChunkSize) return Invalid(name, " has a short chunk");
    ASSIGN_OR_RETURN(const auto read, ReadWhole({blob.chunks[i]}, kChunkSize));
    hasher.Update(read[0]);
    size += read[0].size();
  }
  if (hasher.Finish() != blob.digest) {
    return Invalid(name, " does not match its digest");
  }
  return size;
}

absl::Status Blobs::Add(absl::Span<const NewBlob> blobs,
                        const Identity& identity) {
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    Claims claims(txn, identity);
    for (const NewBlob& blob : blobs)
      RETURN_IF_ERROR(claims.Check(blob.chunks));
    return absl::OkStatus();
  }));
  // In one order, so that uploads with blobs in common cannot deadlock.
  std::map<Digest, std::pair<const NewBlob*, int64_t>> verified;
  for (const NewBlob& blob : blobs) {
    ASSIGN_OR_RETURN(const uint64_t size, Verify(blob));
    verified.try_emplace(blob.digest, &blob, size);
  }
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(EndExpiredLeases(txn));
    for (const auto& [digest, sized] : verified) {
      RETURN_IF_ERROR(Insert(txn, *sized.first, sized.second));
      RETURN_IF_ERROR(Lease(txn, digest, identity));
    }
    return absl::OkStatus();
  });
}

absl::Status Blobs::EndExpiredLeases(sql::Transaction& txn) {
  return txn.Execute("DELETE FROM leases WHERE expires_at < $1",
                     {Column(absl::Now())});
}

absl::Status Blobs::Read(absl::Span<const BlobRange> ranges, std::string& out) {
  const std::vector<BlobRange> pieces = CutAtChunks(ranges);
  sql::ParameterSets sets;
  for (const BlobRange& piece : pieces) {
    sets.push_back({Column(piece.digest),
                    static_cast<int64_t>(piece.offset / kChunkSize)});
  }
  size_t done = 0;
  const auto append = [&](size_t i, const sql::Row& row) -> absl::Status {
    const auto& [digest, offset, size] = pieces[done];
    if (i != done++) return BlobAbsent(digest);
    ASSIGN_OR_RETURN(const std::string chunk, Unpack(digest, row.Bytes(0)));
    if (offset % kChunkSize + size > chunk.size()) {
      return DataLoss("stored blob " + digest.Hex() + " is short");
    }
    out.append(chunk, offset % kChunkSize, size);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) {
    // A blob that is not in chunks is its own chunk 0.
    return txn.QueryEach(
        "SELECT compressed FROM blobs WHERE digest = coalesce((SELECT chunk"
        " FROM blob_chunks WHERE digest = $1 AND ordinal = $2), $1)",
        sets, append);
  }));
  return done == pieces.size() ? absl::OkStatus()
                               : BlobAbsent(pieces[done].digest);
}

absl::StatusOr<std::vector<std::string>> Blobs::ReadWhole(
    absl::Span<const Digest> digests, size_t max_size) {
  std::vector<std::string> contents(digests.size());
  std::vector<std::optional<uint64_t>> sizes(digests.size());
  RETURN_IF_ERROR(database_.QueryEach(
      "SELECT size, compressed FROM blobs WHERE digest = $1", ForEach(digests),
      [&](size_t i, const sql::Row& row) -> absl::Status {
        sizes[i] = row.Integer(0);
        if (*sizes[i] > max_size) {
          return Invalid("blob ", digests[i].Hex(), " has ", *sizes[i],
                         " bytes, where ", max_size, " are the most allowed");
        }
        if (row.IsNull(1)) return absl::OkStatus();
        ASSIGN_OR_RETURN(contents[i], Unpack(digests[i], row.Bytes(1)));
        return absl::OkStatus();
      }));
  for (size_t i = 0; i < digests.size(); ++i) {
    if (!sizes[i]) return BlobAbsent(digests[i]);
    if (contents[i].empty() && *sizes[i] > 0) {  // It is in chunks.
      RETURN_IF_ERROR(Read(digests[i], 0, *sizes[i], contents[i]));
    }
  }
  return contents;
}

}  // namespace modcast
