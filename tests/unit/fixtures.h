#ifndef MODCAST_TESTS_UNIT_FIXTURES_H_
#define MODCAST_TESTS_UNIT_FIXTURES_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "release/bundle.h"
#include "release/release.h"
#include "release/tree_builder.h"
#include "release/validation.h"

#define ASSERT_OK(expression) ASSERT_EQ(StatusOf(expression), absl::OkStatus())

namespace modcast {

using Code = absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

inline absl::Status StatusOf(absl::Status status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Whether `result` is an error with `code`, whose message holds `text`.
template <typename Result>
testing::AssertionResult Fails(const Result& result, Code code,
                               absl::string_view text = "") {
  const absl::Status status = StatusOf(result);
  return testing::AssertionResult(status.code() == code &&
                                  absl::StrContains(status.message(), text))
         << "the status is " << status.ToString();
}

template <typename Result>
testing::AssertionResult IsInvalid(const Result& result,
                                   absl::string_view text = "") {
  return Fails(result, Code::kInvalidArgument, text);
}

inline void PrintTo(const Digest& digest, std::ostream* out) {
  *out << digest.Hex();
}

// `abi` is such as "312" or "313t".
inline Interpreter Cpython(const std::string& abi,
                           const std::string& machine = "x86_64") {
  return Interpreter::Parse(".cpython-" + abi + "-" + machine + "-linux-gnu.so",
                            "2.36")
      .value();
}

// Contents by path in site-packages. "-> x" is a symlink, "/" an empty
// directory, and what starts with "#!" is executable.
using Files = std::map<std::string, std::string>;

// Makes trees and distributions, and keeps their blobs.
struct Corpus {
  Node Leaf(const std::string& content) {
    if (content == "/") return Node::EmptyDirectory();
    if (content.starts_with("-> ")) return Node::Symlink(content.substr(3));
    blobs[Digest::Of(content)] = content;
    return {.kind = content.starts_with("#!") ? Node::Kind::kExecutable
                                              : Node::Kind::kFile,
            .digest = Digest::Of(content),
            .size = content.size()};
  }

  Node Tree(const Files& files) {
    PathMap nodes;
    for (const auto& [path, content] : files) {
      nodes[JoinPath(kSiteRoot, path)] = Leaf(content);
    }
    return BuildTree(nodes, directories).value();
  }

  Distribution Source(const std::string& name, const Files& files) {
    Distribution source{.name = name, .files = Tree(files)};
    source.entries = NamesInRoot(source.files, kSiteRoot, directories).value();
    return source;
  }

  Distribution Wheel(const std::string& name, const Files& files,
                     const std::string& tag = "py3-none-any",
                     const std::string& version = "1") {
    Distribution wheel = Source(name, files);
    wheel.kind = Distribution::Kind::kProject;
    wheel.version = version;
    wheel.tags = {tag};
    wheel.metadata_entry = name + "-" + version + ".dist-info";
    wheel.metadata = Tree({{wheel.metadata_entry + "/METADATA", name}});
    return wheel;
  }

  // All segments of a bundle, joined.
  std::string Bundle(const Node& tree, const std::optional<Node>& base = {}) {
    const BundlePlan plan = BundlePlan::Create(tree, base, directories).value();
    const auto read = [&](const Digest& digest, uint64_t offset, size_t size,
                          std::string& out) {
      out.append(blobs.at(digest), offset, size);
      return absl::OkStatus();
    };
    std::string bytes;
    for (size_t i = 0; i < plan.segment_count(); ++i) {
      const std::string segment = plan.ReadSegment(i, read).value();
      EXPECT_EQ(segment.size() < kSegmentSize, i + 1 == plan.segment_count());
      bytes += segment;
    }
    return bytes;
  }

  DirectorySet directories;
  std::map<Digest, std::string> blobs;
};

inline ReleasePtr ReleaseOf(std::vector<Distribution> distributions) {
  return Release::Create(std::move(distributions)).value();
}

}  // namespace modcast

#endif  // MODCAST_TESTS_UNIT_FIXTURES_H_
