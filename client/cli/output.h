#ifndef MODCAST_CLIENT_CLI_OUTPUT_H_
#define MODCAST_CLIENT_CLI_OUTPUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/console.h"

namespace google::protobuf {
class Message;
}

namespace modcast {

// Data, on stdout. A line's control characters are escaped.
void PrintLine(absl::string_view line);
void PrintJson(const google::protobuf::Message& report);
// What PrintJson prints, for printing many at once.
std::string JsonLine(const google::protobuf::Message& report);
// Exact bytes. Exits quietly if the reader has gone, as after `| head`.
void PrintBytes(absl::string_view bytes);

using Rows = std::vector<std::vector<std::string>>;
// Prints them in columns, with the first as a heading.
void PrintTable(const Rows& rows);

// A bar on stderr, if that is a terminal and the work lasts. Destruction clears
// it. Thread-safe.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();

  void Update(absl::string_view stage, uint64_t done, uint64_t total)
      ABSL_LOCKS_EXCLUDED(mu_);
  StageProgress Callback();

 private:
  const bool enabled_;
  absl::Mutex mu_;
  absl::Time next_draw_ ABSL_GUARDED_BY(mu_);
  bool drawn_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_OUTPUT_H_
