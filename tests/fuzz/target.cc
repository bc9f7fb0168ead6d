#include "tests/fuzz/target.h"

#include <google/protobuf/stubs/logging.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_join.h"
#include "base/text.h"

namespace modcast::fuzz {

const FuzzTargets& AllTargets() {
  static const auto* const kAll = [] {
    // It would tell of every string that is not UTF-8.
    google::protobuf::SetLogHandler(nullptr);
    auto* all = new FuzzTargets;
    for (const FuzzTargets& some :
         {TextTargets(), ReleaseTargets(), PublisherTargets(), HostTargets(),
          ServerTargets(), SigningTargets(), WebTargets()}) {
      all->insert(all->end(), some.begin(), some.end());
    }
    return all;
  }();
  return *kAll;
}

void Broken(const char* file, int line, absl::string_view law) {
  std::cerr << file << ":" << line << ": broken law: " << law << "\n";
  std::abort();
}

bool Accepted(const absl::Status& status) {
  if (absl::IsInternal(status) ||
      Printable(status.message()) != status.message()) {
    Broken(__FILE__, __LINE__,
           "a poor refusal: " + Printable(status.ToString()));
  }
  return status.ok();
}

std::string Joined(const std::vector<std::string>& parts) {
  return absl::StrJoin(parts, kSeparator);
}

const fs::path& Scratch() {
  static const ScopedDirectory kScratch = ScopedDirectory::Create().value();
  return kScratch.path();
}

fs::path WriteScratch(const std::string& name, absl::string_view bytes) {
  fs::path path = Scratch() / name;
  REQUIRE(MakeDirectories(path.parent_path()).ok());
  // Some file systems flush a file that is renamed over another, or truncated.
  fs::remove(path);
  REQUIRE(File::Open(path, O_WRONLY | O_CREAT).value().Write(bytes).ok());
  return path;
}

}  // namespace modcast::fuzz
