#ifndef MODCAST_TESTS_FUZZ_TARGET_H_
#define MODCAST_TESTS_FUZZ_TARGET_H_

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/status.h"

// Aborts unless a law holds.
#define REQUIRE(law) \
  ((law) ? void() : ::modcast::fuzz::Broken(__FILE__, __LINE__, #law))

namespace modcast::fuzz {

// A parser, and the laws that it must keep on any input.
struct FuzzTarget {
  std::string name;
  // Returns whether the parser accepted `input`.
  bool (*run)(absl::string_view input);
  // Inputs that it accepts.
  std::vector<std::string> seeds;
};

using FuzzTargets = std::vector<FuzzTarget>;

FuzzTargets TextTargets();
FuzzTargets ReleaseTargets();
FuzzTargets PublisherTargets();
FuzzTargets HostTargets();
FuzzTargets ServerTargets();
FuzzTargets SigningTargets();
FuzzTargets WebTargets();
const FuzzTargets& AllTargets();

[[noreturn]] void Broken(const char* file, int line, absl::string_view law);

// Whether `status` is OK. A refusal must be one line that is safe to show, and
// must blame the input, not the machine.
bool Accepted(const absl::Status& status);
template <typename T>
bool Accepted(const absl::StatusOr<T>& result) {
  return Accepted(result.status());
}

// Parts an input that stands for several things. Missing ones are empty.
inline constexpr char kSeparator[] = "\n--\n";
template <size_t N>
std::array<std::string, N> Parts(absl::string_view input) {
  std::array<std::string, N> parts;
  auto next = parts.begin();
  for (const absl::string_view part :
       absl::StrSplit(input, absl::MaxSplits(kSeparator, N - 1))) {
    *next++ = std::string(part);
  }
  return parts;
}
std::string Joined(const std::vector<std::string>& parts);

// A directory that lasts as long as the process.
const fs::path& Scratch();
// Writes a file below that, and returns its path.
fs::path WriteScratch(const std::string& name, absl::string_view bytes);

}  // namespace modcast::fuzz

#endif  // MODCAST_TESTS_FUZZ_TARGET_H_
