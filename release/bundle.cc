#include "release/bundle.h"

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "release/encoding.h"
#include "release/limits.h"

namespace modcast {
namespace {

constexpr absl::string_view kFormat = "modcast bundle 1";

// The header's size comes before it, in a fixed width.
constexpr size_t kPrefixSize = sizeof(uint64_t);

// The most that the header of a tree with `count` nodes can take.
uint64_t MaxHeaderSize(uint64_t count) {
  constexpr uint64_t kBesideNames = 128;  // For each node.
  return std::min(count * (kMaxNameSize + kMaxPathSize), kMaxListingSize) +
         (count + 1) * kBesideNames;
}

absl::Status Damaged(absl::string_view reason) {
  return DataLoss("damaged download: ", reason);
}

}  // namespace

uint64_t MaxBundleSize(const Node& tree) {
  return kPrefixSize + MaxHeaderSize(tree.count) + tree.size;
}

absl::StatusOr<BundlePlan> BundlePlan::Create(const Node& tree,
                                              const std::optional<Node>& base,
                                              DirectorySource& source) {
  ASSIGN_OR_RETURN(const Listing listing, ListTree(tree, source));
  Listing held;
  if (base) {
    ASSIGN_OR_RETURN(held, ListTree(*base, source));
  }
  absl::flat_hash_map<absl::string_view, const Node*> held_at;
  for (const auto& [path, node] : held) held_at[path] = &node;

  std::vector<DirectoryLocation> wanted = {{tree.digest, "", tree.digest}};
  absl::flat_hash_set<Digest> seen = {Node::EmptyDirectory().digest};
  std::vector<size_t> files;
  for (size_t i = 0; i < listing.size(); ++i) {
    const auto& [path, node] = listing[i];
    const auto it = held_at.find(path);
    if (it != held_at.end() && *it->second == node) continue;
    if (node.is_file()) files.push_back(i);
    if (node.is_directory() && seen.insert(node.digest).second) {
      wanted.push_back({tree.digest, path, node.digest});
    }
  }
  ASSIGN_OR_RETURN(const auto directories, source.Read(wanted));

  Encoder out(kFormat);
  out.Number(directories.size());
  for (const DirectoryPtr& directory : directories) {
    out.String(directory->Encode());
  }
  out.Number(files.size());
  for (const size_t index : files) out.Number(index);
  const std::string header = std::move(out).Finish();
  const uint64_t prefix = htole64(header.size());

  BundlePlan plan;
  plan.header_.assign(reinterpret_cast<const char*>(&prefix), kPrefixSize);
  plan.header_ += header;
  plan.size_ = plan.header_.size();
  for (const size_t index : files) {
    const Node& file = listing[index].node;
    plan.size_ += file.size;
    plan.files_.push_back({file.digest, plan.size_, file.size});
  }
  return plan;
}

absl::StatusOr<std::string> BundlePlan::ReadSegment(size_t index,
                                                    BlobReader read) const {
  const uint64_t begin = index * kSegmentSize;
  const uint64_t end = std::min<uint64_t>(begin + kSegmentSize, size_);
  std::string bytes;
  if (begin < header_.size()) bytes = header_.substr(begin, kSegmentSize);
  auto file = std::ranges::upper_bound(files_, begin, {}, &Extent::end);
  for (; begin + bytes.size() < end; ++file) {
    const uint64_t position = begin + bytes.size();
    RETURN_IF_ERROR(read(file->digest, position - (file->end - file->size),
                         std::min(file->end, end) - position, bytes));
  }
  return bytes;
}

BundleReader::BundleReader(Node tree, DirectorySet& directories, TreeSink& sink)
    : tree_(std::move(tree)), directories_(directories), sink_(sink) {}

absl::Status BundleReader::Consume(absl::string_view bytes) {
  if (!header_read_) RETURN_IF_ERROR(ConsumeHeader(bytes));
  while (files_done_ < files_.size()) {
    const size_t index = files_[files_done_];
    const auto& [path, file] = listing_[index];
    if (bytes.empty() && file.size > 0) break;
    const absl::string_view piece = bytes.substr(0, file.size - offset_);
    bytes.remove_prefix(piece.size());
    hasher_.Update(piece);
    RETURN_IF_ERROR(sink_.Write(index, offset_, piece));
    offset_ += piece.size();
    if (offset_ < file.size) continue;
    if (hasher_.Finish() != file.digest) {
      return Damaged(Printable(path) + " does not match its digest");
    }
    offset_ = 0;
    ++files_done_;
  }
  return bytes.empty() ? sink_.Flush() : Damaged("bytes follow its end");
}

absl::Status BundleReader::ConsumeHeader(absl::string_view& bytes) {
  const auto fill = [&](uint64_t size) {
    if (header_.size() < size) {
      const absl::string_view piece = bytes.substr(0, size - header_.size());
      absl::StrAppend(&header_, piece);
      bytes.remove_prefix(piece.size());
    }
    return header_.size() >= size;
  };
  if (!fill(kPrefixSize)) return absl::OkStatus();
  uint64_t size = 0;
  std::memcpy(&size, header_.data(), kPrefixSize);
  size = le64toh(size);
  if (size > MaxHeaderSize(tree_.count)) {
    return Damaged("its header is too large");
  }
  if (!fill(kPrefixSize + size)) return absl::OkStatus();
  const std::string header = std::exchange(header_, {});
  if (const absl::Status status =
          ParseHeader(absl::string_view(header).substr(kPrefixSize));
      !status.ok()) {
    return Damaged(status.message());
  }
  header_read_ = true;
  return sink_.Begin(listing_);
}

absl::Status BundleReader::ParseHeader(absl::string_view header) {
  Decoder in(kFormat, header);
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    RETURN_IF_ERROR(directories_.AddEncoded(in.String()));
  }
  ASSIGN_OR_RETURN(listing_, ListTree(tree_, directories_));
  included_.resize(listing_.size());
  for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
    const size_t index = in.Number();
    if (index >= listing_.size() || included_[index] ||
        !listing_[index].node.is_file()) {
      return Invalid("it lists a file twice, or one that is not in the tree");
    }
    included_[index] = true;
    files_.push_back(index);
  }
  return in.Finish();
}

absl::Status BundleReader::Finish() const {
  return header_read_ && files_done_ == files_.size()
             ? absl::OkStatus()
             : Damaged("it ends early");
}

absl::Status BundleReader::FinishWhole() const {
  RETURN_IF_ERROR(Finish());
  const auto is_file = [](const ListedNode& item) {
    return item.node.is_file();
  };
  return std::ranges::count_if(listing_, is_file) == std::ssize(files_)
             ? absl::OkStatus()
             : Damaged("it leaves files out");
}

}  // namespace modcast
