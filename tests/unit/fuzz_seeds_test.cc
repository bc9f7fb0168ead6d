// Keeps the fuzz targets working in a build that has no fuzzer.

#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/target.h"

namespace modcast::fuzz {
namespace {

TEST(FuzzTargetsTest, EverySeedGetsThroughItsParser) {
  for (const FuzzTarget& target : AllTargets()) {
    EXPECT_FALSE(target.seeds.empty()) << target.name;
    for (const std::string& seed : target.seeds) {
      EXPECT_TRUE(target.run(seed))
          << target.name << ": " << testing::PrintToString(seed);
    }
  }
}

// A broken law aborts.
TEST(FuzzTargetsTest, DamagedSeedsKeepTheLawsAndSomeAreRefused) {
  std::mt19937 random(1);
  for (const FuzzTarget& target : AllTargets()) {
    bool all_accepted = true;
    for (int i = 0; i < 100; ++i) {
      std::string input = target.seeds[i % target.seeds.size()];
      input[random() % input.size()] = static_cast<char>(random());
      if (random() % 4 == 0) input.resize(random() % input.size());
      all_accepted &= target.run(input);
    }
    // RECORD has no syntax to get wrong, so a project is always read.
    EXPECT_TRUE(!all_accepted || target.name == "installed_project" ||
                target.name == "record")
        << target.name;
  }
}

}  // namespace
}  // namespace modcast::fuzz
