#include "client/supervisor/failure_log.h"

#include <unistd.h>

#include <cstdint>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/supervisor/update.h"

namespace modcast {
namespace {

std::string Entry(absl::string_view kind,
                  const std::vector<std::string>& fields) {
  std::string entry = absl::StrCat(kind, "\t", absl::GetCurrentTimeNanos());
  for (const std::string& field : fields) {
    absl::StrAppend(&entry, "\t", Printable(field));
  }
  return entry + "\n";
}

}  // namespace

absl::Status FailureLog::Add(const Launch& running, const std::string& detail) {
  if (!file_.is_open()) {
    absl::BitGen random;
    const std::string name =
        absl::StrFormat("%016x%016x", absl::Uniform<uint64_t>(random),
                        absl::Uniform<uint64_t>(random));
    ASSIGN_OR_RETURN(File file, File::Open(running.logs / name,
                                           O_WRONLY | O_CREAT | O_EXCL, 0600));
    RETURN_IF_ERROR(file.Lock());
    RETURN_IF_ERROR(file.Write(
        std::string(sizeof(uint64_t), '\0') +
        Entry("start", {absl::StrCat(getpid()), ReleaseOf(running),
                        Lookup(running.environment, "MODCAST_CHANNEL"),
                        running.host, running.command[0]})));
    file_ = std::move(file);
  }
  return file_.Write(Entry("swap-failed", {detail}));
}

}  // namespace modcast
