#include "release/digest.h"

#include <gtest/gtest.h>

namespace modcast {
namespace {

TEST(DigestTest, IsSha256) {
  EXPECT_EQ(Digest::Of("abc").Hex(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace modcast
