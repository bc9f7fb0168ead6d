#include "client/publish/compiler.h"

#include <array>
#include <cstring>

namespace modcast {
namespace {

constexpr char kWorkerScript[] =
#include "client/publish/compile_worker.inc"
    ;

using Header = std::array<uint64_t, 2>;

}  // namespace

absl::StatusOr<std::unique_ptr<Subprocess>> Compiler::TakeWorker() {
  if (const absl::MutexLock lock(&mu_); !idle_.empty()) {
    std::unique_ptr<Subprocess> worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }
  return Subprocess::Start({python_.executable, "-I", "-S", "-c", kWorkerScript,
                            absl::StrCat(optimize_)},
                           ToolEnvironment(), /*capture_errors=*/false);
}

absl::StatusOr<Compiled> Compiler::Compile(absl::string_view path,
                                           absl::string_view source) {
  ASSIGN_OR_RETURN(std::unique_ptr<Subprocess> worker, TakeWorker());
  Header header = {path.size(), source.size()};
  RETURN_IF_ERROR(worker->input().Write(absl::StrCat(
      absl::string_view(reinterpret_cast<char*>(header.data()), sizeof header),
      path, source)));
  ASSIGN_OR_RETURN(const std::string reply,
                   worker->output().Read(sizeof header));
  std::memcpy(header.data(), reply.data(), sizeof header);
  Compiled compiled{.error_line = header[0]};
  ASSIGN_OR_RETURN(compiled.bytes, worker->output().Read(header[1]));
  const absl::MutexLock lock(&mu_);
  idle_.push_back(std::move(worker));
  return compiled;
}

}  // namespace modcast
