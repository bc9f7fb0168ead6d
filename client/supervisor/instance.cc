#include "client/supervisor/instance.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/supervisor/update.h"

namespace modcast {
namespace {

// So that all of one socket's fit in a packet.
constexpr size_t kMaxLateImports = 1000;
// Nobody takes those of an instance that is starting or stopping.
constexpr size_t kMaxNotices = 100;

}  // namespace

absl::StatusOr<std::unique_ptr<Instance>> Instance::Start(
    Launch launch, std::optional<Signs> before, Commons& commons) {
  std::unique_ptr<Instance> instance(
      new Instance(PinOf(launch), std::move(before), commons));
  ASSIGN_OR_RETURN(instance->control_, NamedSocket::Open(SOCK_SEQPACKET));
  ASSIGN_OR_RETURN(instance->notify_, NamedSocket::Open(SOCK_DGRAM));
  instance->scratch_ = launch.logs.parent_path();
  launch.environment[kSupervisorVariable] =
      absl::StrCat(getpid(), ":", instance->control_.name);
  launch.environment["NOTIFY_SOCKET"] = "@" + instance->notify_.name;
  ASSIGN_OR_RETURN(instance->leader_,
                   commons.children.Start(std::move(launch)));
  return instance;
}

void Instance::Step() {
  ReadNotices();
  while (std::optional<File> caller = AcceptPending(control_.socket)) {
    callers_.push_back(*std::move(caller));
  }
  callers_.remove_if([this](File& caller) { return Answer(caller); });
  interpreters_.Step();
  signs_.resting_in = interpreters_.resting_in();
  signs_.resting_since = interpreters_.resting_since();
  is_ready_ = is_ready_ || (Lack().empty() && !Failure());
  if (stop_timeout_) ContinueStopping();
}

void Instance::AddDescriptors(std::vector<int>& descriptors) const {
  descriptors.push_back(control_.socket.fd());
  descriptors.push_back(notify_.socket.fd());
  for (const File& caller : callers_) descriptors.push_back(caller.fd());
  interpreters_.AddDescriptors(descriptors);
}

std::string Instance::Lack() const {
  const std::optional<std::string> lack =
      signs_.Lack(before_ ? &*before_ : nullptr, absl::Now());
  if (!lack) return "";
  return cause_.empty() ? *lack : absl::StrCat(*lack, ", after ", cause_);
}

std::optional<std::string> Instance::Failure() const {
  if (has_failed_import_) return cause_;
  if (!status()) return std::nullopt;
  return absl::StrCat("it ended with ", DescribeEnd(*status()),
                      cause_.empty() ? "" : ", after ", cause_);
}

void Instance::ReadNotices() {
  while (const std::optional<Packet> packet = ReceivePending(notify_.socket)) {
    for (const absl::string_view line :
         absl::StrSplit(packet->bytes, '\n', absl::SkipEmpty())) {
      signs_.has_notified |= line == "READY=1";
      if (notices_.size() < kMaxNotices) notices_.emplace_back(line);
    }
  }
}

bool Instance::Answer(File& connection) {
  std::optional<Packet> packet = ReceivePending(connection);
  if (!packet) return false;
  const Message request = Message::Decode(packet->bytes);
  if (request.Get("op") == "join") {
    commons_.follower.NotePython(request);
    interpreters_.Join(std::move(connection), request);
    return true;
  }
  Message reply;
  Note(request, reply);
  std::vector<int> descriptors;
  File stand_in;
  if (const KeptSocket* kept = Share(request, *packet)) {
    if (stop_timeout_) stand_in = kept->MakeStandIn(scratch_);
    if (stand_in.is_open()) reply.Add("stand_in", "1");
    descriptors.push_back(stand_in.is_open() ? stand_in.fd() : kept->fd());
  }
  SendPacket(connection, reply.Encode(), descriptors);
  return true;
}

const KeptSocket* Instance::Share(const Message& request, Packet& packet) {
  const std::string& address = request.Get("address");
  const KeptSocket* kept = nullptr;
  if (!packet.descriptors.empty()) {
    kept = &commons_.sockets.Keep(address, std::move(packet.descriptors[0]));
  } else if (request.Get("op") == "bind") {
    // Within one instance, an address that is in use stays so.
    if (HasOpen(address) && !request.Has("reuse_port")) return nullptr;
    kept = commons_.sockets.Find(address);
  }
  if (int fd = 0; kept && absl::SimpleAtoi(request.Get("fd"), &fd)) {
    holders_[address].emplace(packet.sender, fd);
    signs_.listening.insert(address);
  }
  return kept;
}

void Instance::Note(const Message& request, Message& reply) {
  const std::string& op = request.Get("op");
  const std::string& address = request.Get("address");
  if (op == "pin") {
    std::vector<std::string> kept;
    for (const auto& entry : commons_.sockets.all())
      kept.push_back(entry.first);
    reply.Add("pin", interpreters_.pin())
        .Add("kept", absl::StrJoin(kept, "\n"));
  } else if (op == "connect" && !is_ready_ && !HasOpen(address)) {
    reply.Add("refused", "1");
  } else if (op == "serve") {
    // What came between two sockets was start-up after all.
    signs_.late_imports.erase(request.Get("previous"));
    if (before_ && !is_ready_ && before_->late_imports.contains(address)) {
      reply.Add("imports",
                absl::StrJoin(before_->late_imports.at(address), "\n"));
    }
    // Only settling shows that a program which serves on a side thread is up.
    if (before_ && !is_ready_ && before_->served.empty()) {
      reply.Add("rest_in", before_->resting_in.value_or(""));
    }
  } else if (op == "serving") {
    (request.Has("aside") ? signs_.served_aside : signs_.served)
        .insert(address);
  } else if (op == "imported") {
    std::vector<std::string>& imports = signs_.late_imports[address];
    const std::string& import = request.Get("import");
    if (imports.size() < kMaxLateImports &&
        std::ranges::count(imports, import) == 0) {
      imports.push_back(import);
    }
  } else if ((op == "raised" || op == "failed") && !has_failed_import_) {
    cause_ = Printable(request.Get("cause"));
    has_failed_import_ = op == "failed";
  } else if (op == "declared") {
    has_declared_ = true;
  } else if (op == "unlink" && commons_.guards_paths &&
             commons_.sockets.Find(address) != nullptr) {
    reply.Add("kept", "1");
  }
}

void Instance::TrySwapTo(const Launch& launch) {
  std::vector<std::string> imports;
  for (const std::string& address :
       signs_.served.empty() ? signs_.served_aside : signs_.served) {
    const std::vector<std::string>& late = signs_.late_imports[address];
    imports.insert(imports.end(), late.begin(), late.end());
  }
  Message condition;
  condition.Add("if_imported", absl::StrJoin(imports, "\n"));
  if (!signs_.served.empty()) condition.Add("if_serving", "1");
  interpreters_.SwapTo(PinOf(launch), std::move(condition));
}

void Instance::SwapTo(const Launch& launch) {
  interpreters_.SwapTo(PinOf(launch), std::nullopt);
}

bool Instance::HasOpen(const std::string& address) {
  const KeptSocket* kept = commons_.sockets.Find(address);
  const auto it = holders_.find(address);
  if (kept == nullptr || it == holders_.end()) return false;
  std::erase_if(it->second, [&](const auto& holder) {
    return !kept->IsOpenIn(holder.first, holder.second);
  });
  return !it->second.empty();
}

void Instance::CloseUnusedSockets() {
  commons_.sockets.CloseUnless([this](const std::string& address) {
    // A process that is crashing closes its sockets before it is seen to end.
    absl::Time& last_open =
        last_open_.try_emplace(address, absl::Now()).first->second;
    if (HasOpen(address)) last_open = absl::Now();
    if (absl::Now() - last_open < absl::Seconds(2)) return true;
    last_open_.erase(address);
    holders_.erase(address);
    signs_.Forget(address);
    return false;
  });
}

void Instance::Stop(absl::Duration timeout, bool is_awaited) {
  std::vector<ino_t> inodes;
  std::vector<File> stand_ins;
  for (const auto& [address, kept] : commons_.sockets.all()) {
    if (is_awaited) kept.LengthenQueue();
    if (File stand_in = kept.MakeStandIn(scratch_); stand_in.is_open()) {
      inodes.push_back(kept.inode());
      stand_ins.push_back(std::move(stand_in));
    }
  }
  Message order;
  order.Add("inodes", absl::StrJoin(inodes, "/"));
  if (is_awaited) order.Add("awaited", "1");
  interpreters_.Drain(std::move(order), std::move(stand_ins));
  stop_timeout_ = timeout;
  // One that has accepted nothing may be too stuck to say that it is drained.
  const bool has_served =
      !signs_.served.empty() || !signs_.served_aside.empty();
  stop_deadline_ =
      absl::Now() + (has_served ? timeout : absl::Milliseconds(100));
  ContinueStopping();
}

void Instance::ContinueStopping() {
  if (!is_terminating_) {
    if (!interpreters_.are_drained() && absl::Now() < stop_deadline_) return;
    is_terminating_ = true;
    stop_deadline_ = absl::Now() + *stop_timeout_;
  }
  commons_.children.Terminate(leader_);
  if (absl::Now() >= stop_deadline_) commons_.children.Kill(leader_);
}

}  // namespace modcast
