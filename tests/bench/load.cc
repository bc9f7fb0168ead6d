// bench-load: makes many calls to a server, and prints how long they took.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <CLI/CLI.hpp>
#include <deque>
#include <fstream>
#include <iostream>
#include <random>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "modcast/v1/audit.grpc.pb.h"
#include "modcast/v1/modules.pb.h"
#include "proto/conversions.h"
#include "proto/transport.h"
#include "release/audit_record.h"

namespace modcast {
namespace {

constexpr int kHosts = 2000;
constexpr int kCallsAtOnce = 64;

struct Options {
  std::string call;
  std::string server;
  std::string token;
  std::string programs;
  std::string release;
  std::string module;
  int64_t count = 1;
  int batch = 1;
  bool newest_first = false;
};

struct Program {
  std::string user;
  std::string path;
  ModuleSet modules;
  std::string packed = modules.Pack();
};

// Each line has a user, a path, and the names of modules.
std::vector<Program> ReadPrograms(const std::string& path) {
  std::vector<Program> programs;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    programs.push_back(
        {words[0], words[1], ModuleSet({words.begin() + 2, words.end()})});
  }
  return programs;
}

class Load {
 public:
  explicit Load(Options options)
      : options_(std::move(options)),
        programs_(ReadPrograms(options_.programs)),
        channel_(grpc::CreateChannel(options_.server,
                                     grpc::InsecureChannelCredentials())) {}

  // Prints seconds: of all the calls together, or of each search.
  grpc::Status Run() {
    channel_->WaitForConnected(
        absl::ToChronoTime(absl::Now() + absl::Seconds(10)));
    if (options_.call == "search") return Search();
    if (options_.call == "report") {
      return Flood<v1::ReportRequest>("/modcast.v1.Audit/Report",
                                      &Load::FillReport);
    }
    if (options_.call == "find-spec") {
      return Flood<v1::FindSpecRequest>("/modcast.v1.Modules/FindSpec",
                                        &Load::FillFindSpec);
    }
    return Flood<v1::GetExtentRequest>("/grpc.health.v1.Health/Check", nullptr);
  }

 private:
  struct Host {
    std::string name;
    std::string spool;
    int64_t batches = 0;
  };

  static void PrintSecondsSince(absl::Time start) {
    std::cout << absl::ToDoubleSeconds(absl::Now() - start) << "\n";
  }

  void Authorize(grpc::ClientContext& context) const {
    context.AddMetadata(kAuthorizationHeader,
                        absl::StrCat(kBearerPrefix, options_.token));
  }

  std::string RandomId() {
    const std::array<uint64_t, 2> bits = {random_(), random_()};
    return {reinterpret_cast<const char*>(bits.data()), sizeof(bits)};
  }

  const Program& AnyProgram() {
    return programs_[random_() % programs_.size()];
  }

  void FillFindSpec(Host& /*host*/, v1::FindSpecRequest& request) {
    const Program& program = AnyProgram();
    const std::vector<std::string>& names = program.modules.names();
    request.set_ref("prod");
    request.set_name(names[random_() % names.size()]);
    request.set_program(program.path);
  }

  void FillReport(Host& host, v1::ReportRequest& request) {
    request.set_spool(host.spool);
    request.set_number(++host.batches);
    std::set<const Program*> named;
    for (int i = 0; i < options_.batch; ++i) {
      const Program& program = AnyProgram();
      v1::Record& record = *request.add_records();
      *record.mutable_time() = ToProto(absl::Now());
      record.set_kind("import");
      record.set_host(host.name);
      record.set_user(program.user);
      record.set_pid(static_cast<int64_t>(random_() % 4'000'000));
      record.set_program(program.path);
      record.set_process(RandomId());
      record.set_last(random_() % 1000 != 0);  // A few go on running.
      record.set_ref("prod");
      record.set_release(options_.release);
      record.set_modules(std::string(program.modules.digest().bytes()));
      if (!named.insert(&program).second) continue;
      v1::ModuleSet& set = *request.add_sets();
      set.set_digest(record.modules());
      set.set_compressed(program.packed);
    }
  }

  // The hosts take turns, and each has at most one call under way.
  template <typename Request>
  grpc::Status Flood(const std::string& method,
                     void (Load::*fill)(Host&, Request&)) {
    struct Call {
      Host host;
      grpc::ClientContext context;
      grpc::ByteBuffer response;
      grpc::Status status;
      std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    };
    std::deque<Host> idle;
    for (int i = 0; i < kHosts; ++i) {
      idle.push_back({absl::StrFormat("worker-%04d.dc%d.example.com", i, i % 3),
                      RandomId()});
    }
    std::ranges::shuffle(idle, random_);
    grpc::TemplatedGenericStub<Request, grpc::ByteBuffer> stub(channel_);
    grpc::CompletionQueue queue;
    grpc::Status status;
    const absl::Time start = absl::Now();
    for (int64_t begun = 0, ended = 0; ended < options_.count; ++ended) {
      for (; begun < std::min(options_.count, ended + kCallsAtOnce); ++begun) {
        auto* call = new Call{.host = std::move(idle.front())};
        idle.pop_front();
        Request request;
        if (fill != nullptr) (this->*fill)(call->host, request);
        Authorize(call->context);
        call->reader =
            stub.PrepareUnaryCall(&call->context, method, request, &queue);
        call->reader->StartCall();
        call->reader->Finish(&call->response, &call->status, call);
      }
      void* tag = nullptr;
      bool ok = false;
      queue.Next(&tag, &ok);
      const std::unique_ptr<Call> call(static_cast<Call*>(tag));
      if (status.ok()) status = call->status;
      idle.push_back(std::move(call->host));
    }
    PrintSecondsSince(start);
    return status;
  }

  // Asks for a first page, of `batch` records, again and again.
  grpc::Status Search() {
    const auto stub = v1::Audit::NewStub(channel_);
    v1::SearchRequest request;
    request.mutable_filter()->set_module(options_.module);
    request.set_newest_first(options_.newest_first);
    request.set_limit(options_.batch);
    for (int64_t i = 0; i < options_.count; ++i) {
      const absl::Time start = absl::Now();
      grpc::ClientContext context;
      Authorize(context);
      const auto reader = stub->Search(&context, request);
      int found = 0;
      for (v1::SearchResponse page; reader->Read(&page);) {
        found += page.entries_size();
      }
      if (grpc::Status status = reader->Finish(); !status.ok()) return status;
      if (found != options_.batch) {
        return {grpc::NOT_FOUND, absl::StrCat("only ", found, " records")};
      }
      PrintSecondsSince(start);
    }
    return grpc::Status::OK;
  }

  const Options options_;
  const std::vector<Program> programs_;
  const std::shared_ptr<grpc::Channel> channel_;
  // Not seeded: a spool that came again would have its batches skipped.
  std::mt19937_64 random_{std::random_device()()};
};

int Main(int argc, char** argv) {
  Options options;
  std::string token_file;
  CLI::App app("Makes many calls to a server, and prints how long they took.");
  app.add_option("call", options.call)
      ->required()
      ->check(CLI::IsMember({"empty", "find-spec", "report", "search"}));
  app.add_option("--server", options.server)->required();
  app.add_option("--token-file", token_file)->required();
  app.add_option("--programs", options.programs, "What the hosts run")
      ->required()
      ->check(CLI::ExistingFile);
  app.add_option("--release", options.release, "What they run it from");
  app.add_option("--count", options.count, "How many calls to make");
  app.add_option("--batch", options.batch, "Records in a report or a page");
  app.add_option("--module", options.module, "What to search for");
  app.add_flag("--newest-first", options.newest_first);
  CLI11_PARSE(app, argc, argv);
  // Or this client, not the server, would limit the rate of empty calls.
  modcast::PrepareGrpc();
  std::ifstream(token_file) >> options.token;
  const grpc::Status status = Load(std::move(options)).Run();
  if (!status.ok()) std::cerr << status.error_message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace modcast

// NOLINTNEXTLINE(bugprone-exception-escape): only a wrong option's spec throws.
int main(int argc, char** argv) { return modcast::Main(argc, argv); }
