#ifndef MODCAST_RELEASE_TAGS_H_
#define MODCAST_RELEASE_TAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"

namespace modcast {

// What decides whether an interpreter can run a piece of bytecode.
struct BytecodeKey {
  friend auto operator<=>(const BytecodeKey&, const BytecodeKey&) = default;

  uint32_t magic = 0;     // importlib's MAGIC_NUMBER, little-endian.
  uint32_t optimize = 0;  // sys.flags.optimize.
};

// A kind of CPython on Linux with glibc: all that decides which wheels it
// takes.
struct Interpreter {
  // `extension_suffix` is the first of importlib's EXTENSION_SUFFIXES, such as
  // ".cpython-313t-x86_64-linux-gnu.so"; `glibc` is a version such as "2.36".
  static absl::StatusOr<Interpreter> Parse(const std::string& extension_suffix,
                                           const std::string& glibc);

  // "python3.13t".
  std::string Name() const;
  // The wheel tags that it accepts, best first.
  std::vector<std::string> Tags() const;
  // The suffixes of module files, in the order in which it tries them.
  std::vector<std::string> ModuleSuffixes() const;

  std::string extension_suffix;
  int minor = 0;
  bool free_threaded = false;
  std::string machine;
  int glibc_minor = 0;
};

// Whether `name` is like "python", "python3" or "python3.13t".
bool IsPythonName(absl::string_view name);

// Ranks sets of wheel tags for one interpreter.
class TagRanking {
 public:
  explicit TagRanking(const Interpreter& interpreter);

  // Lower is better. Nothing if no tag fits. No tags at all fit everywhere.
  std::optional<size_t> Rank(const std::vector<std::string>& tags) const;

 private:
  absl::flat_hash_map<std::string, size_t> ranks_;
};

// "py2.py3-none-any" gives "py2-none-any" and "py3-none-any".
absl::StatusOr<std::vector<std::string>> ExpandTags(absl::string_view tags);

// Whether `interpreter` would take one of `tags` on the right platform.
bool FitsPython(const std::vector<std::string>& tags,
                const Interpreter& interpreter);

// Whether some interpreter could take both a wheel with `a` and one with `b`.
bool TagsOverlap(const std::vector<std::string>& a,
                 const std::vector<std::string>& b);

}  // namespace modcast

#endif  // MODCAST_RELEASE_TAGS_H_
