#ifndef MODCAST_RELEASE_NAMES_H_
#define MODCAST_RELEASE_NAMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "release/digest.h"

namespace modcast {

// A channel's name, in lower case. It never looks like a release id.
class ChannelName {
 public:
  static absl::StatusOr<ChannelName> Parse(absl::string_view text);
  const std::string& str() const { return name_; }

  friend bool operator==(const ChannelName&, const ChannelName&) = default;

 private:
  explicit ChannelName(std::string name) : name_(std::move(name)) {}
  std::string name_;
};

// What names a release: "prod", "prod@41", or 12 to 64 hex digits of its id.
class Ref {
 public:
  static absl::StatusOr<Ref> Parse(absl::string_view text);
  explicit Ref(const Digest& release) : text_(release.Hex()) {}

  // Unset for an id, which str() then gives in lower case.
  const std::optional<ChannelName>& channel() const { return channel_; }
  // The N of "channel@N", or 0.
  int64_t generation() const { return generation_; }
  // Whether it may name another release tomorrow.
  bool follows_channel() const { return channel_ && generation_ == 0; }
  const std::string& str() const { return text_; }

 private:
  Ref() = default;

  std::string text_;
  std::optional<ChannelName> channel_;
  int64_t generation_ = 0;
};

// The parts of a dotted module name.
absl::StatusOr<std::vector<std::string>> SplitModuleName(
    absl::string_view dotted);

// A project's name as PEP 503 compares it: "My.Dist_X" is "my-dist-x".
std::string NormalizeProjectName(absl::string_view name);

// Checks one component of a path in a release.
absl::Status CheckFileName(absl::string_view name);

// Whether Python can load a module from a file of this name.
bool IsModuleFile(absl::string_view name);

// Whether `path` is that of a compiled module or library, such as
// "a/libb.so.1".
bool IsSharedLibrary(absl::string_view path);

// Whether `name` is that of a project's metadata, such as "a-1.0.dist-info".
bool IsMetadataName(absl::string_view name);

// Whether `site` runs a top-level file of this name at start-up.
bool IsStartupFile(absl::string_view name);

// What a top-level file or directory would be imported as: "six" for "six.py".
// A name that is no module file stands for itself.
absl::string_view TopLevelName(absl::string_view entry);

}  // namespace modcast

#endif  // MODCAST_RELEASE_NAMES_H_
