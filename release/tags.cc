#include "release/tags.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "release/limits.h"

namespace modcast {
namespace {

constexpr int kOldestMinor = 10;
// Bounds the search for an interpreter that takes two wheels.
constexpr int kLastMinor = 40;

// The "python-abi" halves of the tags that an interpreter takes, best first.
std::vector<std::string> PythonTags(int minor, bool free_threaded) {
  const std::string own = absl::StrCat("cp3", minor);
  const std::string stable = free_threaded ? "-abi3t" : "-abi3";
  std::vector<std::string> tags = {
      absl::StrCat(own, "-", own, free_threaded ? "t" : ""), own + stable,
      own + "-none"};
  for (int older = minor - 1; older >= 2; --older) {
    tags.push_back(absl::StrCat("cp3", older, stable));
  }
  for (int older = minor; older >= 0; --older) {
    tags.push_back(absl::StrCat("py3", older, "-none"));
    if (older == minor) tags.emplace_back("py3-none");
  }
  return tags;
}

std::vector<std::string> Platforms(const Interpreter& interpreter) {
  constexpr std::array<std::pair<int, const char*>, 3> kLegacyNames = {
      {{17, "manylinux2014_"}, {12, "manylinux2010_"}, {5, "manylinux1_"}}};
  std::vector<std::string> platforms;
  // Only x86 had manylinux before manylinux2014.
  const bool is_x86 =
      interpreter.machine == "x86_64" || interpreter.machine == "i686";
  const int oldest = is_x86 ? 5 : 17;
  for (int glibc = interpreter.glibc_minor; glibc >= oldest; --glibc) {
    platforms.push_back(
        absl::StrCat("manylinux_2_", glibc, "_", interpreter.machine));
    for (const auto& [version, name] : kLegacyNames) {
      if (version == glibc) platforms.push_back(name + interpreter.machine);
    }
  }
  platforms.push_back("linux_" + interpreter.machine);
  return platforms;
}

// "cp311-abi3" for "cp311-abi3-linux_x86_64".
std::string PythonTagOf(const std::string& tag) {
  return tag.substr(0, tag.rfind('-'));
}

// The machine that a tag is for: "any", or "" if it is not for glibc Linux.
std::string Machine(const std::string& tag) {
  static const LazyRE2 kPattern = {
      R"(-(?:(any)|(?:linux|manylinux\d+|manylinux_\d+_\d+)_(\w+))$)"};
  std::string any;
  std::string machine;
  RE2::PartialMatch(tag, *kPattern, &any, &machine);
  return any + machine;
}

// A bit for each minor version, with and without free threading.
using Pythons = std::bitset<2 * (kLastMinor + 1)>;

// For each machine, the Pythons that take one of `tags` there.
absl::flat_hash_map<std::string, Pythons> Takers(
    const std::vector<std::string>& tags) {
  static const auto* const kByPythonTag = [] {
    auto* table = new absl::flat_hash_map<std::string, Pythons>;
    for (int bit = 2 * kOldestMinor; bit < 2 * (kLastMinor + 1); ++bit) {
      for (const std::string& tag : PythonTags(bit / 2, bit % 2 == 1)) {
        (*table)[tag].set(bit);
      }
    }
    return table;
  }();
  absl::flat_hash_map<std::string, Pythons> takers;
  for (const std::string& tag : tags) {
    const auto it = kByPythonTag->find(PythonTagOf(tag));
    if (it != kByPythonTag->end()) takers[Machine(tag)] |= it->second;
  }
  takers.erase("");
  return takers;
}

}  // namespace

absl::StatusOr<Interpreter> Interpreter::Parse(
    const std::string& extension_suffix, const std::string& glibc) {
  static const LazyRE2 kSuffix = {
      R"(\.cpython-3(\d\d)(t?)d?-(\w{1,32})-linux-gnu\w{0,32}\.so)"};
  static const LazyRE2 kGlibc = {R"(2\.(\d{1,3})(?:\..*)?)"};
  Interpreter interpreter{.extension_suffix = extension_suffix};
  std::string threading;
  if (!RE2::FullMatch(extension_suffix, *kSuffix, &interpreter.minor,
                      &threading, &interpreter.machine) ||
      interpreter.minor < kOldestMinor) {
    return Invalid("a Python whose extension modules end in '",
                   Printable(extension_suffix),
                   "' is not supported: use CPython 3.", kOldestMinor,
                   " or later, on Linux with glibc");
  }
  if (!RE2::FullMatch(glibc, *kGlibc, &interpreter.glibc_minor)) {
    return Invalid("'", Printable(glibc), "' is not a version of glibc");
  }
  interpreter.free_threaded = !threading.empty();
  // Wheels spell some machines differently from compilers.
  if (interpreter.machine == "powerpc64le") interpreter.machine = "ppc64le";
  if (interpreter.machine == "i386") interpreter.machine = "i686";
  if (interpreter.machine == "arm") interpreter.machine = "armv7l";
  return interpreter;
}

bool IsPythonName(absl::string_view name) {
  return absl::ConsumePrefix(&name, "python") &&
         name.find_first_not_of("0123456789.dt") == absl::string_view::npos;
}

std::string Interpreter::Name() const {
  return absl::StrCat("python3.", minor, free_threaded ? "t" : "");
}

std::vector<std::string> Interpreter::Tags() const {
  const std::vector<std::string> pythons = PythonTags(minor, free_threaded);
  const std::vector<std::string> platforms = Platforms(*this);
  std::vector<std::string> tags;
  for (const std::string& python : pythons) {
    for (const std::string& platform : platforms) {
      tags.push_back(absl::StrCat(python, "-", platform));
    }
  }
  for (const std::string& python : pythons) {
    if (python.ends_with("-none")) tags.push_back(python + "-any");
  }
  return tags;
}

std::vector<std::string> Interpreter::ModuleSuffixes() const {
  std::vector<std::string> suffixes = {extension_suffix};
  // Python 3.15 added the stable ABI for free threading, and names that carry
  // the platform.
  const bool modern = minor >= 15;
  const std::string platform =
      extension_suffix.substr(extension_suffix.find('-', sizeof ".cpython"));
  for (const std::string abi : {".abi3", ".abi3t"}) {
    if (abi == ".abi3" ? modern && free_threaded : !modern) continue;
    if (modern) suffixes.push_back(abi + platform);
    suffixes.push_back(abi + ".so");
  }
  suffixes.insert(suffixes.end(), {".so", ".py", ".pyc"});
  return suffixes;
}

TagRanking::TagRanking(const Interpreter& interpreter) {
  for (std::string& tag : interpreter.Tags()) {
    ranks_.try_emplace(std::move(tag), ranks_.size());
  }
}

std::optional<size_t> TagRanking::Rank(
    const std::vector<std::string>& tags) const {
  if (tags.empty()) return ranks_.size();
  std::optional<size_t> best;
  for (const std::string& tag : tags) {
    const auto it = ranks_.find(tag);
    if (it != ranks_.end() && (!best || it->second < *best)) best = it->second;
  }
  return best;
}

absl::StatusOr<std::vector<std::string>> ExpandTags(absl::string_view tags) {
  static const LazyRE2 kSet = {R"(\w+(?:\.\w+){0,15})"};
  const std::vector<std::string> sets =
      absl::StrSplit(absl::AsciiStrToLower(tags), '-');
  const auto is_set = [](const std::string& set) {
    return RE2::FullMatch(set, *kSet);
  };
  if (tags.size() > kMaxNameSize || sets.size() != 3 ||
      !std::ranges::all_of(sets, is_set)) {
    return Invalid("'", Printable(tags), "' is not a wheel tag");
  }
  std::vector<std::string> expanded;
  for (const absl::string_view python : absl::StrSplit(sets[0], '.')) {
    for (const absl::string_view abi : absl::StrSplit(sets[1], '.')) {
      for (const absl::string_view platform : absl::StrSplit(sets[2], '.')) {
        expanded.push_back(absl::StrCat(python, "-", abi, "-", platform));
      }
    }
  }
  return expanded;
}

bool FitsPython(const std::vector<std::string>& tags,
                const Interpreter& interpreter) {
  if (tags.empty()) return true;
  const auto taken = PythonTags(interpreter.minor, interpreter.free_threaded);
  return std::ranges::find_first_of(tags, taken, {}, PythonTagOf) != tags.end();
}

bool TagsOverlap(const std::vector<std::string>& a,
                 const std::vector<std::string>& b) {
  if (a.empty() || b.empty()) return true;
  auto others = Takers(b);
  Pythons somewhere;
  for (const auto& [machine, pythons] : others) somewhere |= pythons;
  const Pythons anywhere = others["any"];
  for (const auto& [machine, pythons] : Takers(a)) {
    const Pythons rivals =
        machine == "any" ? somewhere : others[machine] | anywhere;
    if ((pythons & rivals).any()) return true;
  }
  return false;
}

}  // namespace modcast
