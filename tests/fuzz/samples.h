#ifndef MODCAST_TESTS_FUZZ_SAMPLES_H_
#define MODCAST_TESTS_FUZZ_SAMPLES_H_

// Writers of the formats that modcast only reads.

#include <string>
#include <utility>
#include <vector>

namespace modcast::fuzz {

// Names and contents.
using ZipContents = std::vector<std::pair<std::string, std::string>>;

struct ZipStyle {
  bool deflate = false;
  bool zip64 = false;
};

std::string MakeZip(const ZipContents& contents, ZipStyle style = {});

// The least that makes a wheel of the project "p".
ZipContents WheelMetadata();

// A shared library with `copies` each of its segment and its RUNPATH entry.
std::string MakeElf(const std::string& runpath, size_t copies = 1);

}  // namespace modcast::fuzz

#endif  // MODCAST_TESTS_FUZZ_SAMPLES_H_
