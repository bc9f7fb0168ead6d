#include "server/store/blobs.h"

#include <algorithm>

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

absl::Status Insert(sql::Transaction& txn, const NewBlob& blob, uint64_t size) {
  ASSIGN_OR_RETURN(
      const auto inserted,
      txn.QueryInteger(
          "INSERT INTO blobs (digest, size, compressed) VALUES ($1, $2, $3)"
          " ON CONFLICT DO NOTHING RETURNING 1",
          {Column(blob.digest), static_cast<int64_t>(size),
           blob.chunks.empty() ? sql::Blob{blob.compressed} : sql::Value()}));
  if (!inserted) return absl::OkStatus();
  int64_t ordinal = 0;
  for (const Digest& chunk : blob.chunks) {
    RETURN_IF_ERROR(txn.Execute(
        "INSERT INTO blob_chunks (digest, ordinal, chunk) VALUES ($1, $2, $3)",
        {Column(blob.digest), ordinal++, Column(chunk)}));
  }
  return absl::OkStatus();
}

// A blob that is not in chunks is its own chunk 0.
absl::StatusOr<std::string> ReadChunk(sql::Transaction& txn,
                                      const Digest& digest, int64_t ordinal) {
  absl::StatusOr<std::string> chunk = BlobAbsent(digest);
  RETURN_IF_ERROR(txn.Query(
      "SELECT compressed FROM blobs WHERE digest = coalesce((SELECT chunk"
      " FROM blob_chunks WHERE digest = $1 AND ordinal = $2), $1)",
      {Column(digest), ordinal}, [&](const sql::Row& row) {
        chunk = Annotate(Decompress(row.Bytes(0), kChunkSize),
                         "stored blob " + digest.Hex());
        return absl::OkStatus();
      }));
  return chunk;
}

absl::Status ReadRange(sql::Transaction& txn, const Digest& digest,
                       uint64_t offset, size_t size, std::string& out) {
  while (size > 0) {
    ASSIGN_OR_RETURN(
        const std::string chunk,
        ReadChunk(txn, digest, static_cast<int64_t>(offset / kChunkSize)));
    const size_t begin = offset % kChunkSize;
    if (begin >= chunk.size()) {
      return absl::DataLossError("stored blob " + digest.Hex() + " is short");
    }
    const size_t taken = std::min(size, chunk.size() - begin);
    out.append(chunk, begin, taken);
    offset += taken;
    size -= taken;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint64_t> Blobs::SizeOf(sql::Transaction& txn,
                                       const Digest& digest) {
  ASSIGN_OR_RETURN(const auto size,
                   txn.QueryInteger("SELECT size FROM blobs WHERE digest = $1",
                                    {Column(digest)}));
  if (!size) return BlobAbsent(digest);
  return *size;
}

absl::StatusOr<std::vector<Digest>> Blobs::FindMissing(
    absl::Span<const Digest> digests, const Identity& identity) {
  std::vector<Digest> missing;
  RETURN_IF_ERROR(database_.Write([&](sql::Transaction& txn) -> absl::Status {
    Claims claims(txn, identity);
    for (const Digest& digest : digests) {
      absl::Status found = SizeOf(txn, digest).status();
      if (found.ok()) found = claims.Check(digest);
      if (absl::IsFailedPrecondition(found)) {
        missing.push_back(digest);
        continue;
      }
      RETURN_IF_ERROR(found);
      RETURN_IF_ERROR(Lease(txn, digest, identity));
    }
    return absl::OkStatus();
  }));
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
    ASSIGN_OR_RETURN(const auto chunk, ReadWhole(blob.chunks[i], kChunkSize));
    hasher.Update(chunk);
    size += chunk.size();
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
    for (const NewBlob& blob : blobs) {
      for (const Digest& chunk : blob.chunks)
        RETURN_IF_ERROR(claims.Check(chunk));
    }
    return absl::OkStatus();
  }));
  std::vector<uint64_t> sizes;
  for (const NewBlob& blob : blobs) {
    ASSIGN_OR_RETURN(sizes.emplace_back(), Verify(blob));
  }
  return database_.Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(txn.Execute("DELETE FROM leases WHERE expires_at < $1",
                                {Column(absl::Now())}));
    for (size_t i = 0; i < blobs.size(); ++i) {
      RETURN_IF_ERROR(Insert(txn, blobs[i], sizes[i]));
      RETURN_IF_ERROR(Lease(txn, blobs[i].digest, identity));
    }
    return absl::OkStatus();
  });
}

absl::Status Blobs::Read(const Digest& digest, uint64_t offset, size_t size,
                         std::string& out) {
  return database_.Read([&](sql::Transaction& txn) {
    return ReadRange(txn, digest, offset, size, out);
  });
}

absl::StatusOr<std::string> Blobs::ReadEncoding(const Digest& digest) {
  return ReadWhole(digest, kMaxEncodingSize);
}

absl::StatusOr<std::string> Blobs::ReadWhole(const Digest& digest,
                                             size_t max_size) {
  std::string bytes;
  RETURN_IF_ERROR(database_.Read([&](sql::Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t size, SizeOf(txn, digest));
    if (size > max_size) {
      return Invalid("blob ", digest.Hex(), " has ", size, " bytes, where ",
                     max_size, " are the most allowed");
    }
    return ReadRange(txn, digest, 0, size, bytes);
  }));
  return bytes;
}

}  // namespace modcast
