// The formats that ids hash, and that travel between machines. Where a digest
// guards a parser, the target supplies the right one, as a sender could.

#include <algorithm>
#include <map>

#include "base/compression.h"
#include "release/audit_record.h"
#include "release/encoding.h"
#include "release/lookup.h"
#include "tests/fuzz/target.h"
#include "tests/unit/fixtures.h"

namespace modcast::fuzz {
namespace {

const Files kFiles = {{"a/__init__.py", "A = 1"}, {"a/b/c.py", ""},
                      {"a/empty", "/"},           {"a/link", "-> ../d.py"},
                      {"a/up", "-> .."},          {"d.py", "#!python"}};

// The input must be all that its values encode to.
bool FuzzEncoding(absl::string_view input) {
  Decoder in("f", input);
  Encoder out("f");
  out.Number(in.Number());
  out.Number(in.Number(300));
  out.String(in.String());
  out.Strings(in.Strings());
  out.Strings(in.SortedStrings());
  out.Hash(in.Hash());
  if (!Accepted(in.Finish())) return false;
  REQUIRE(std::move(out).Finish() == input);
  return true;
}

std::string EncodingSeed() {
  Encoder out("f");
  out.Number(UINT64_MAX);
  out.Number(300);
  out.String("text");
  out.Strings({"b", "", "b"});
  out.Strings({"a", "b"});
  out.Hash(Digest::Of(""));
  return std::move(out).Finish();
}

bool FuzzFrame(absl::string_view input) {
  constexpr size_t kLimit = 1 << 16;
  const auto bytes = Decompress(input, kLimit);
  if (!Accepted(bytes)) return false;
  REQUIRE(bytes->size() <= kLimit);
  REQUIRE(bytes->size() == DecompressedSize(input).value());
  return true;
}

bool FuzzDirectory(absl::string_view input) {
  const auto directory = Directory::Decode(input);
  if (!Accepted(directory)) return false;
  REQUIRE(directory->Encode() == input);
  REQUIRE(directory->node().digest == Digest::Of(input));
  return true;
}

bool FuzzManifest(absl::string_view input) {
  const auto release = Release::Decode(Digest::Of(input), input);
  if (!Accepted(release)) return false;
  REQUIRE((*release)->manifest() == input);
  const Selection selection(*release, std::nullopt);
  for (const Distribution* chosen : selection.distributions()) {
    REQUIRE((*release)->Counterpart(*chosen) == chosen);
    for (const Node& root : chosen->Trees()) {
      REQUIRE(*(*release)->FindTree(root.digest) == root);
    }
  }
  return true;
}

bool FuzzModuleSet(absl::string_view input) {
  const Digest digest = Digest::Of(input);
  const auto set = ModuleSet::Unpack(digest, Compress(input, 1));
  if (!Accepted(set)) return false;
  REQUIRE(set->digest() == digest);
  for (const std::string& name : set->TopLevel()) REQUIRE(set->Contains(name));
  return true;
}

// Keeps what a bundle delivers.
class MemorySink : public TreeSink {
 public:
  absl::Status Begin(const Listing&) override { return absl::OkStatus(); }
  absl::Status Write(size_t index, uint64_t offset,
                     absl::string_view bytes) override {
    REQUIRE(offset == files[index].size());
    absl::StrAppend(&files[index], bytes);
    return absl::OkStatus();
  }

  std::map<size_t, std::string> files;
};

// Whatever arrives for a known tree, only that tree's bytes are accepted, and
// how they are cut into pieces makes no difference.
bool FuzzBundle(absl::string_view input) {
  static const Node kTree = Corpus().Tree(kFiles);
  const auto read = [&](size_t piece_size) {
    DirectorySet directories;
    MemorySink sink;
    BundleReader reader(kTree, directories, sink);
    for (size_t at = 0; at < input.size(); at += piece_size) {
      if (!Accepted(reader.Consume(input.substr(at, piece_size)))) return false;
    }
    if (!Accepted(reader.FinishWhole())) return false;
    for (size_t i = 0; i < reader.listing().size(); ++i) {
      const Node& node = reader.listing()[i].node;
      REQUIRE(!node.is_file() || Digest::Of(sink.files.at(i)) == node.digest);
    }
    return true;
  };
  const bool accepted = read(input.size());
  REQUIRE(read(7) == accepted);
  return accepted;
}

// Whether `path` leaves site-packages, were the kernel to follow it.
bool Escapes(const std::map<fs::path, Node>& nodes, const fs::path& path) {
  std::vector<fs::path> ahead(path.begin(), path.end());
  fs::path at;
  for (int hops = 0; !ahead.empty() && hops <= 40;) {
    const fs::path step = ahead.front();
    ahead.erase(ahead.begin());
    if (step == "/" || (step == ".." && at == kSiteRoot)) return true;
    if (step.empty() || step == ".") continue;
    at = step == ".." ? at.parent_path() : at / step;
    if (const auto it = nodes.find(at);
        it != nodes.end() && it->second.is_symlink()) {
      const fs::path target = it->second.target;
      ahead.insert(ahead.begin(), target.begin(), target.end());
      at = at.parent_path();
      ++hops;
    }
  }
  return false;
}

// A name to look up, and then a tree as lines of "PATH CONTENT". Nothing in a
// tree that can be listed may lead out of its place.
bool FuzzTree(absl::string_view input) {
  const auto [name, lines] = Parts<2>(input);
  Corpus corpus;
  PathMap wanted;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::pair<std::string, std::string> file =
        absl::StrSplit(line, absl::MaxSplits(' ', 1));
    wanted[file.first] = corpus.Leaf(file.second);
  }
  DirectorySet& directories = corpus.directories;
  const auto root = BuildTree(wanted, directories);
  if (!Accepted(root)) return false;
  const auto listing = ListTree(*root, directories);
  if (!Accepted(listing)) return false;
  REQUIRE(listing->size() == root->count);
  std::map<fs::path, Node> nodes;
  for (const auto& [path, node] : *listing) nodes[path] = node;
  for (const auto& [path, node] : nodes) {
    const fs::path top = *path.begin();
    REQUIRE(top == kSiteRoot || top == kScriptsRoot || top == kDataRoot);
    REQUIRE(path.lexically_normal().native() == path.native());
    REQUIRE(path == top || nodes.at(path.parent_path()).is_directory());
    REQUIRE(!node.is_symlink() || (top == kSiteRoot && !Escapes(nodes, path)));
  }

  const ReleasePtr release = ReleaseOf(
      {{.name = "a",
        .files = *root,
        .entries = NamesInRoot(*root, kSiteRoot, directories).value()}});
  const Selection selection(release, std::nullopt);
  Accepted(FindPath(selection, directories, name));
  Accepted(ListPath(*release, name, /*recursive=*/true, directories));
  if (const auto found = FindModule(selection, directories, name);
      Accepted(found) && !found->origin.empty()) {
    REQUIRE(FindPath(selection, directories, found->origin).value() ==
            found->file);
  }
  return true;
}

}  // namespace

FuzzTargets ReleaseTargets() {
  Corpus corpus;
  const Node tree = corpus.Tree(kFiles);
  std::vector<std::string> directories;
  for (const auto& [digest, directory] : corpus.directories.all()) {
    directories.push_back(directory->Encode());
  }
  Distribution wheel = corpus.Wheel("w", {{"w.py", ""}, {"x.py", ""}});
  wheel.requirements = {"a", "b"};
  wheel.bytecode[{3531, 1}] = tree;
  const ReleasePtr release =
      ReleaseOf({wheel, corpus.Wheel("w", {}, "cp312-abi3-linux_x86_64"),
                 corpus.Source("a", kFiles)});
  const std::string lines =
      "site/a/__init__.py\nsite/a/b/c.py 1\nsite/a/up -> ..\nsite/l -> a/b\n"
      "site/a/b/m.py -> ../../e.abi3.so\nsite/e.abi3.so\nsite/n /\n"
      "scripts/run #!sh\ndata/lib/python3/x";
  return {
      {"encoding", FuzzEncoding, {EncodingSeed()}},
      {"frame", FuzzFrame, {Compress("", 1), Compress(lines + lines, 3)}},
      {"directory", FuzzDirectory, directories},
      {"manifest", FuzzManifest, {release->manifest()}},
      {"module_set",
       FuzzModuleSet,
       {Decompress(ModuleSet({"a", "a.b", "é"}).Pack(), 100).value()}},
      {"bundle", FuzzBundle, {corpus.Bundle(tree)}},
      {"tree", FuzzTree, {Joined({"a.up.l.m", lines}), Joined({"a/b", lines})}},
  };
}

}  // namespace modcast::fuzz
