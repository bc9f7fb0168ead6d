// bench-load: makes many calls to a server, and prints how long they took.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <malloc.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <deque>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "modcast/v1/audit.grpc.pb.h"
#include "modcast/v1/modules.grpc.pb.h"
#include "proto/conversions.h"
#include "proto/transport.h"
#include "release/audit_record.h"
#include "release/release.h"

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
  std::string file;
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
        channel_(Connect()) {}

  // Prints seconds: of all the calls together, or of each search.
  grpc::Status Run() {
    channel_->WaitForConnected(
        absl::ToChronoTime(absl::Now() + absl::Seconds(10)));
    if (options_.call == "search") return Search();
    if (options_.call == "watch") return Watch();
    if (options_.call == "bundles") return FetchBundles();
    if (options_.call == "save-bundles") return SaveBundles();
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

  static std::string HostName(int number) {
    return absl::StrFormat("worker-%04d.dc%d.example.com", number, number % 3);
  }

  // A connection of its own, which pings as an agent's does.
  std::shared_ptr<grpc::Channel> Connect() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kMinPingIntervalMs);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    return grpc::CreateCustomChannel(
        options_.server, grpc::InsecureChannelCredentials(), arguments);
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
      idle.push_back({HostName(i), RandomId()});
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

  // Has `count` hosts watch "prod" until the server ends a stream. Each time
  // that all have had one more message, prints the monotonic clock's seconds.
  grpc::Status Watch() {
    struct Watcher {
      std::unique_ptr<v1::Modules::Stub> stub;
      grpc::ClientContext context;
      std::unique_ptr<grpc::ClientAsyncReader<v1::ResolveResponse>> reader;
      v1::ResolveResponse response;
      int64_t messages = -1;  // The first event is the start of the call.
    };
    std::deque<Watcher> watchers;
    grpc::CompletionQueue queue;
    const auto add_watcher = [&] {
      v1::ResolveRequest request;
      request.set_ref("prod");
      request.set_host(HostName(static_cast<int>(watchers.size())));
      Watcher& watcher = watchers.emplace_back();
      watcher.stub = v1::Modules::NewStub(Connect());
      Authorize(watcher.context);
      watcher.reader =
          watcher.stub->AsyncWatch(&watcher.context, request, &queue, &watcher);
    };
    for (int64_t told = 0;;) {
      while (std::ssize(watchers) <
             std::min(options_.count, told + kCallsAtOnce)) {
        add_watcher();
      }
      void* tag = nullptr;
      bool ok = false;
      queue.Next(&tag, &ok);
      if (!ok) {
        std::cerr << "a watch ended\n";
        std::_Exit(1);  // The other calls are still under way.
      }
      Watcher& watcher = *static_cast<Watcher*>(tag);
      watcher.reader->Read(&watcher.response, &watcher);
      if (++watcher.messages > 0 && ++told % options_.count == 0) {
        const std::chrono::duration<double> now =
            std::chrono::steady_clock::now().time_since_epoch();
        std::cout << std::fixed << now.count() << "\n" << std::flush;
      }
    }
  }

  // What a cold host does: on a new connection, resolves "main" and streams
  // every tree of it.
  grpc::Status FetchRelease(
      const std::function<void(const std::string&)>& take_segment) const {
    const auto stub = v1::Modules::NewStub(Connect());
    v1::ResolveRequest ref;
    ref.set_ref("main");
    v1::ResolveResponse resolved;
    grpc::ClientContext resolving;
    Authorize(resolving);
    grpc::Status status = stub->Resolve(&resolving, ref, &resolved);
    if (!status.ok()) return status;
    const auto release =
        Release::Decode(Digest::Of(resolved.manifest()), resolved.manifest());
    if (!release.ok()) return {grpc::DATA_LOSS, release.status().ToString()};
    v1::GetSourceRequest request;
    request.set_ref(resolved.release());
    for (const Distribution& distribution : (*release)->distributions()) {
      for (const Node& tree : distribution.Trees()) {
        request.add_trees()->set_digest(std::string(tree.digest.bytes()));
      }
    }
    grpc::ClientContext fetching;
    Authorize(fetching);
    const auto reader = stub->GetSource(&fetching, request);
    for (v1::GetSourceResponse response; reader->Read(&response);) {
      take_segment(response.segment());
    }
    return reader->Finish();
  }

  grpc::Status SaveBundles() const {
    std::ofstream file(options_.file, std::ios::binary);
    return FetchRelease([&](const std::string& segment) { file << segment; });
  }

  // Has `count` hosts fetch at once. Each must get as much as `file` holds.
  grpc::Status FetchBundles() const {
    // The server shares its cores with these hosts. Like those of nginx, they
    // reuse their buffers, and do not fault in new pages for each message.
    mallopt(M_MMAP_THRESHOLD, 8 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    const uint64_t expected = std::filesystem::file_size(options_.file);
    std::vector<grpc::Status> outcomes(options_.count);
    std::vector<std::jthread> hosts;
    hosts.reserve(outcomes.size());
    const absl::Time start = absl::Now();
    for (grpc::Status& outcome : outcomes) {
      hosts.emplace_back([&] {
        uint64_t size = 0;
        outcome = FetchRelease(
            [&](const std::string& segment) { size += segment.size(); });
        if (outcome.ok() && size != expected) {
          outcome = {grpc::DATA_LOSS, absl::StrCat("got ", size, " bytes")};
        }
      });
    }
    hosts.clear();
    PrintSecondsSince(start);
    const auto failed = std::ranges::find(outcomes, false, &grpc::Status::ok);
    return failed == outcomes.end() ? grpc::Status::OK : *failed;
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
      ->check(CLI::IsMember({"empty", "find-spec", "report", "search", "watch",
                             "bundles", "save-bundles"}));
  app.add_option("--server", options.server)->required();
  app.add_option("--token-file", token_file)->required();
  app.add_option("--programs", options.programs, "What the hosts run")
      ->check(CLI::ExistingFile);
  app.add_option("--release", options.release, "What they run it from");
  app.add_option("--count", options.count, "How many calls, or hosts");
  app.add_option("--batch", options.batch, "Records in a report or a page");
  app.add_option("--module", options.module, "What to search for");
  app.add_option("--file", options.file, "Where the bundles are saved");
  app.add_flag("--newest-first", options.newest_first);
  CLI11_PARSE(app, argc, argv);
  // Or this client, not the server, would limit the rate of empty calls.
  modcast::PrepareGrpc();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::ifstream(token_file) >> options.token;
  const grpc::Status status = Load(std::move(options)).Run();
  if (!status.ok()) std::cerr << status.error_message() << "\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace modcast

// NOLINTNEXTLINE(bugprone-exception-escape): only a wrong option's spec throws.
int main(int argc, char** argv) { return modcast::Main(argc, argv); }
