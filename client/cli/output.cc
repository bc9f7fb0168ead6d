#include "client/cli/output.h"

#include <google/protobuf/util/json_util.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"

namespace modcast {
namespace {

constexpr absl::string_view kClearLine = "\r\x1b[K";

void WriteToStderr(absl::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

// Protobuf renamed this option in version 26.
template <typename Options>
void PrintDefaultValues(Options& options) {
  if constexpr (requires { options.always_print_fields_with_no_presence; }) {
    options.always_print_fields_with_no_presence = true;
  } else {
    options.always_print_primitive_fields = true;
  }
}

}  // namespace

void PrintBytes(absl::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() &&
      std::fflush(stdout) == 0) {
    return;
  }
  if (errno == EPIPE) _exit(128 + SIGPIPE);
  Say(absl::StrCat("modcast: ", FileError("write to", "stdout").message()));
  _exit(1);
}

void PrintLine(absl::string_view line) { PrintBytes(Printable(line) + "\n"); }

void PrintJson(const google::protobuf::Message& report) {
  PrintBytes(JsonLine(report));
}

std::string JsonLine(const google::protobuf::Message& report) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  PrintDefaultValues(options);
  std::string json;
  // Only a message of an unknown type can fail.
  if (!google::protobuf::util::MessageToJsonString(report, &json, options).ok())
    std::abort();
  return json + "\n";
}

void PrintTable(const Rows& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i] + std::string(widths[i] - row[i].size() + 2, ' ');
    }
    PrintLine(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

ProgressBar::ProgressBar()
    : enabled_(isatty(STDERR_FILENO) != 0 &&
               Lookup(CurrentEnvironment(), "TERM") != "dumb"),
      next_draw_(absl::Now() + absl::Milliseconds(200)) {}

ProgressBar::~ProgressBar() {
  if (drawn_) WriteToStderr(kClearLine);
}

void ProgressBar::Update(absl::string_view stage, uint64_t done,
                         uint64_t total) {
  if (!enabled_ || total == 0) return;
  const absl::MutexLock lock(&mu_);
  if (absl::Now() < next_draw_) return;
  next_draw_ = absl::Now() + absl::Milliseconds(80);
  winsize terminal{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
  const int room = (terminal.ws_col > 0 ? terminal.ws_col : 80) -
                   static_cast<int>(stage.size() + sizeof " [] 100%");
  const uint64_t width = std::clamp(room, 0, 40);
  const uint64_t filled = width * std::min(done, total) / total;
  WriteToStderr(absl::StrFormat(
      "%s%s [%s%s] %3d%%", kClearLine, stage, std::string(filled, '='),
      std::string(width - filled, ' '), 100 * std::min(done, total) / total));
  drawn_ = true;
}

StageProgress ProgressBar::Callback() {
  return [this](absl::string_view stage, uint64_t done, uint64_t total) {
    Update(stage, done, total);
  };
}

}  // namespace modcast
