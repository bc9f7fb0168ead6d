#include "client/publish/uploader.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/compression.h"
#include "base/threads.h"
#include "release/limits.h"

namespace modcast {
namespace {

// A request may have 4 MiB, and compression may add a little.
constexpr size_t kBatchSize = 3 * kChunkSize + kChunkSize / 2;
constexpr size_t kBytesPerPiece = 100;
constexpr size_t kDigestsPerCall = 50'000;
// The server compresses bundles afresh, and harder.
constexpr int kCompressionLevel = 1;

size_t CallsAtOnce() { return std::max<size_t>(UsableCores(), 4); }

}  // namespace

absl::StatusOr<std::vector<Digest>> Uploader::FindMissing(
    std::vector<Digest> digests) {
  std::ranges::sort(digests);
  digests.erase(std::ranges::unique(digests).begin(), digests.end());
  std::vector<Digest> missing;
  for (size_t i = 0; i < digests.size(); i += kDigestsPerCall) {
    v1::FindMissingRequest request;
    for (const Digest& digest :
         absl::MakeConstSpan(digests).subspan(i, kDigestsPerCall)) {
      request.add_digests(std::string(digest.bytes()));
    }
    ASSIGN_OR_RETURN(const auto response, server_.FindMissing(request));
    for (const std::string& bytes : response.digests()) {
      ASSIGN_OR_RETURN(const Digest digest, Digest::FromBytes(bytes));
      if (std::ranges::binary_search(digests, digest))
        missing.push_back(digest);
    }
  }
  return missing;
}

absl::StatusOr<std::vector<Uploader::Piece>> Uploader::Chunks(
    const Digest& blob) {
  const uint64_t total = workspace_.SizeOf(blob);
  std::vector<Piece> chunks((total + kChunkSize - 1) / kChunkSize);
  RETURN_IF_ERROR(
      ParallelFor(chunks.size(), UsableCores(), [&](size_t i) -> absl::Status {
        const uint64_t offset = i * kChunkSize;
        const size_t size = std::min<uint64_t>(kChunkSize, total - offset);
        ASSIGN_OR_RETURN(const auto bytes,
                         workspace_.ReadPart(blob, offset, size));
        chunks[i] = {Digest::Of(bytes), blob, offset, size};
        return absl::OkStatus();
      }));
  return chunks;
}

absl::Status Uploader::Upload(std::vector<Digest> digests) {
  ASSIGN_OR_RETURN(const auto missing, FindMissing(std::move(digests)));
  std::vector<Piece> pieces;
  std::vector<Piece> chunks;
  std::vector<Digest> chunk_digests;
  std::vector<v1::UploadRequest> large;
  for (const Digest& digest : missing) {
    if (const uint64_t size = workspace_.SizeOf(digest); size <= kChunkSize) {
      pieces.push_back({digest, digest, 0, size});
      continue;
    }
    v1::UploadRequest::Blob& blob = *large.emplace_back().add_blobs();
    blob.set_digest(std::string(digest.bytes()));
    ASSIGN_OR_RETURN(const std::vector<Piece> own, Chunks(digest));
    for (const Piece& chunk : own) {
      blob.add_chunks(std::string(chunk.digest.bytes()));
      chunks.push_back(chunk);
      chunk_digests.push_back(chunk.digest);
    }
  }
  ASSIGN_OR_RETURN(chunk_digests, FindMissing(std::move(chunk_digests)));
  absl::flat_hash_set<Digest> lacking(chunk_digests.begin(),
                                      chunk_digests.end());
  for (const Piece& chunk : chunks) {
    if (lacking.erase(chunk.digest) > 0) pieces.push_back(chunk);
  }
  RETURN_IF_ERROR(SendPieces(pieces));
  return ParallelFor(large.size(), CallsAtOnce(),
                     [&](size_t i) { return server_.Upload(large[i]); });
}

absl::Status Uploader::UploadManifests(absl::Span<const ReleasePtr> releases,
                                       std::vector<Digest> digests) {
  for (const ReleasePtr& release : releases) {
    RETURN_IF_ERROR(workspace_.AddBytes(release->manifest()).status());
    digests.push_back(release->id());
  }
  return Upload(std::move(digests));
}

absl::Status Uploader::SendPieces(const std::vector<Piece>& pieces) {
  std::vector<absl::Span<const Piece>> batches;
  uint64_t total = 0;
  for (size_t begin = 0, end = 0; begin < pieces.size(); begin = end) {
    for (size_t size = 0; end < pieces.size(); total += pieces[end++].size) {
      size += pieces[end].size + kBytesPerPiece;
      if (size > kBatchSize) break;
    }
    batches.emplace_back(&pieces[begin], end - begin);
  }
  std::atomic<uint64_t> done = 0;
  return ParallelFor(batches.size(), CallsAtOnce(),
                     [&](size_t i) -> absl::Status {
                       RETURN_IF_ERROR(SendBatch(batches[i]));
                       for (const Piece& piece : batches[i]) done += piece.size;
                       progress_("Uploading", done, total);
                       return absl::OkStatus();
                     });
}

absl::Status Uploader::SendBatch(absl::Span<const Piece> pieces) {
  if (stop_.stop_requested()) return absl::CancelledError();
  v1::UploadRequest request;
  for (const Piece& piece : pieces) {
    ASSIGN_OR_RETURN(const std::string bytes,
                     workspace_.ReadPart(piece.blob, piece.offset, piece.size));
    v1::UploadRequest::Blob& blob = *request.add_blobs();
    blob.set_digest(std::string(piece.digest.bytes()));
    blob.set_compressed(Compress(bytes, kCompressionLevel));
    uploaded_bytes_ += blob.compressed().size();
  }
  return server_.Upload(request);
}

}  // namespace modcast
