// libFuzzer's way into every target:
//
//   fuzzer                                    lists the targets
//   fuzzer --target=NAME [FLAGS] DIRECTORY    adds the seeds there, and fuzzes
//   fuzzer --target=NAME FILE                 runs one input again

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "release/digest.h"
#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

const FuzzTarget* chosen = nullptr;
uint64_t accepted = 0;

void Choose(const std::vector<std::string>& words) {
  for (const FuzzTarget& target : AllTargets()) {
    if (words.empty()) {
      std::cout << target.name << "\n";
    } else if (words[0] == "--target=" + target.name) {
      chosen = &target;
    }
  }
  if (words.empty()) std::exit(0);
  if (chosen == nullptr) {
    std::cerr << words[0] << " names no target; run with no flags for a list\n";
    std::exit(2);
  }
  if (const fs::path corpus = words.back(); IsDirectory(corpus)) {
    for (const std::string& seed : chosen->seeds) {
      REQUIRE(ReplaceFile(corpus / Digest::Of(seed).Hex(), seed).ok());
    }
  }
  std::atexit([] { std::cerr << "stat::accepted: " << accepted << "\n"; });
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Choose({*argv + 1, *argv + *argc});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accepted += chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace modcast::fuzz
