#include "server/audit/hosts.h"

#include <algorithm>
#include <string>

#include "absl/time/clock.h"
#include "proto/conversions.h"

namespace modcast {

absl::StatusOr<std::vector<v1::Host>> DescribeHosts(
    Store& store, absl::Duration host_timeout) {
  const absl::Time now = absl::Now();
  ASSIGN_OR_RETURN(const auto known,
                   store.fleet().Hosts(now - absl::Hours(24)));
  ASSIGN_OR_RETURN(const std::vector<MoveRecord> heads,
                   store.channels().Heads());
  absl::flat_hash_map<std::string, const Move*> channels;
  for (const MoveRecord& head : heads)
    channels[head.move.channel.str()] = &head.move;

  std::vector<v1::Host> hosts;
  for (const FleetHost& row : known) {
    v1::Host& host = hosts.emplace_back();
    host.set_name(row.name);
    host.set_identity(row.identity);
    *host.mutable_last_seen() = ToProto(row.seen);
    host.set_ref(row.ref);
    if (row.release) host.set_release(row.release->Hex());
    for (const FleetProcess& open : row.processes) {
      v1::Host::Process& process = *host.add_processes();
      process.set_pid(open.pid);
      process.set_user(open.user);
      process.set_program(open.program);
      process.set_ref(open.ref);
      if (open.release) process.set_release(open.release->Hex());
      *process.mutable_started() = ToProto(open.started);
      const bool running = now - open.vouched_at < host_timeout;
      process.set_state(running ? v1::RUNNING : v1::INCOMPLETE);
      process.set_trouble(open.trouble);
      process.set_trouble_detail(open.trouble_detail);
      const auto channel = channels.find(open.ref);
      if (channel == channels.end()) continue;
      process.set_behind(channel->second->ReleaseFor(row.name) != open.release);
      if (!running) continue;
      // A host with several agents has a move once they all do.
      const auto held =
          host.mutable_holdings()->insert({open.ref, open.held_generation});
      held.first->second = std::min(held.first->second, open.held_generation);
    }
  }
  return hosts;
}

}  // namespace modcast
