#include "release/release.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "release/encoding.h"
#include "release/limits.h"
#include "release/names.h"

namespace modcast {
namespace {

constexpr absl::string_view kReleaseFormat = "modcast release 1";

auto Identity(const Distribution& distribution) {
  return std::tie(distribution.name, distribution.tags);
}

void EncodeRoot(const Node& root, Encoder& out) {
  out.Number(root.count);
  if (root.count == 0) return;
  out.Number(root.size);
  out.Hash(root.digest);
}

Node DecodeRoot(Decoder& in) {
  Node root = Node::EmptyDirectory();
  root.count = in.Number(kMaxTreeEntries);
  if (root.count == 0) return root;
  root.size = in.Number();
  root.digest = in.Hash();
  return root;
}

void EncodeDistribution(const Distribution& distribution, Encoder& out) {
  out.String(distribution.name);
  out.String(distribution.version);
  out.Number(static_cast<uint64_t>(distribution.kind));
  out.Strings(distribution.tags);
  out.Strings(distribution.requirements);
  EncodeRoot(distribution.files, out);
  out.Strings(distribution.entries);
  out.Strings(distribution.scripts);
  EncodeRoot(distribution.metadata, out);
  out.String(distribution.metadata_entry);
  for (const auto* trees :
       {&distribution.bytecode, &distribution.test_bytecode}) {
    out.Number(trees->size());
    for (const auto& [key, root] : *trees) {
      out.Number(key.magic);
      out.Number(key.optimize);
      EncodeRoot(root, out);
    }
  }
}

Distribution DecodeDistribution(Decoder& in) {
  Distribution distribution;
  distribution.name = std::string(in.String());
  distribution.version = std::string(in.String());
  distribution.kind = static_cast<Distribution::Kind>(
      in.Number(static_cast<uint64_t>(Distribution::Kind::kData)));
  distribution.tags = in.SortedStrings();
  distribution.requirements = in.SortedStrings();
  distribution.files = DecodeRoot(in);
  distribution.entries = in.SortedStrings();
  distribution.scripts = in.SortedStrings();
  distribution.metadata = DecodeRoot(in);
  distribution.metadata_entry = std::string(in.String());
  for (auto* trees : {&distribution.bytecode, &distribution.test_bytecode}) {
    for (size_t n = in.Count(); n > 0 && in.ok(); --n) {
      BytecodeKey key;
      key.magic = in.Number(UINT32_MAX);
      key.optimize = in.Number(UINT32_MAX);
      (*trees)[key] = DecodeRoot(in);
    }
  }
  return distribution;
}

// Sorts the lists of names, and checks that each could name a file.
absl::Status Canonicalize(Distribution& distribution) {
  RETURN_IF_ERROR(CheckFileName(distribution.name));
  for (const auto* name :
       {&distribution.version, &distribution.metadata_entry}) {
    if (!name->empty()) RETURN_IF_ERROR(CheckFileName(*name));
  }
  for (auto* names : {&distribution.tags, &distribution.requirements,
                      &distribution.entries, &distribution.scripts}) {
    std::ranges::sort(*names);
    names->erase(std::ranges::unique(*names).begin(), names->end());
    for (const std::string& name : *names) RETURN_IF_ERROR(CheckFileName(name));
  }
  return absl::OkStatus();
}

absl::Status TooManyDistributions() {
  return Invalid("a release may hold ", kMaxDistributions,
                 " distributions, with a manifest of ", kMaxEncodingSize >> 20,
                 " MiB; gather top-level modules into packages");
}

}  // namespace

std::string Distribution::Label() const {
  return version.empty() ? name : absl::StrCat(name, " ", version);
}

Node TreeFor(const std::map<BytecodeKey, Node>& trees, const BytecodeKey& key) {
  const auto it = trees.find(key);
  return it == trees.end() ? Node::EmptyDirectory() : it->second;
}

std::vector<Node> Distribution::Trees() const {
  std::vector<Node> roots = {files, metadata};
  for (const auto& [key, root] : bytecode) roots.push_back(root);
  for (const auto& [key, root] : test_bytecode) roots.push_back(root);
  std::erase_if(roots, [](const Node& root) { return root.count == 0; });
  return roots;
}

absl::StatusOr<ReleasePtr> Release::Create(
    std::vector<Distribution> distributions) {
  if (distributions.size() > kMaxDistributions) return TooManyDistributions();
  for (Distribution& distribution : distributions) {
    RETURN_IF_ERROR(Annotate(Canonicalize(distribution),
                             Printable(distribution.name.substr(0, 80))));
  }
  std::ranges::sort(distributions, {}, Identity);
  if (const auto it = std::ranges::adjacent_find(distributions, {}, Identity);
      it != distributions.end()) {
    return Invalid(Printable(it[0].Label()), " and ", Printable(it[1].Label()),
                   " have the same name and tags; a release can hold only one");
  }
  Release release;
  Encoder out(kReleaseFormat);
  out.Number(distributions.size());
  for (const Distribution& distribution : distributions) {
    EncodeDistribution(distribution, out);
    for (const Node& root : distribution.Trees()) {
      if (release.trees_.try_emplace(root.digest, root).first->second != root) {
        return Invalid("tree ", root.digest.ShortHex(), " has two sizes");
      }
    }
  }
  release.manifest_ = std::move(out).Finish();
  if (release.manifest_.size() > kMaxEncodingSize) {
    return TooManyDistributions();
  }
  release.id_ = Digest::Of(release.manifest_);
  release.distributions_ = std::move(distributions);
  return std::make_shared<const Release>(std::move(release));
}

absl::StatusOr<ReleasePtr> Release::Decode(const Digest& id,
                                           absl::string_view manifest) {
  if (Digest::Of(manifest) != id) {
    return DataLoss("the manifest of release ", id.ShortHex(),
                    " does not match its id");
  }
  Decoder in(kReleaseFormat, manifest);
  std::vector<Distribution> distributions;
  for (size_t n = in.Number(kMaxDistributions); n > 0 && in.ok(); --n) {
    distributions.push_back(DecodeDistribution(in));
  }
  RETURN_IF_ERROR(in.Finish());
  ASSIGN_OR_RETURN(ReleasePtr release, Create(std::move(distributions)));
  if (release->id() != id) {
    return Invalid("the manifest of release ", id.ShortHex(), " is not sorted");
  }
  return release;
}

absl::Span<const Distribution> Release::Named(const std::string& name) const {
  const auto found =
      std::ranges::equal_range(distributions_, name, {}, &Distribution::name);
  return {std::to_address(found.begin()), found.size()};
}

const Distribution* Release::Counterpart(const Distribution& other) const {
  for (const Distribution& variant : Named(other.name)) {
    if (variant.tags == other.tags) return &variant;
  }
  return nullptr;
}

const Node* Release::FindTree(const Digest& digest) const {
  const auto it = trees_.find(digest);
  return it == trees_.end() ? nullptr : &it->second;
}

}  // namespace modcast
