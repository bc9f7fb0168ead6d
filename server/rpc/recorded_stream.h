#ifndef MODCAST_SERVER_RPC_RECORDED_STREAM_H_
#define MODCAST_SERVER_RPC_RECORDED_STREAM_H_

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "server/audit/audit_writer.h"
#include "server/rpc/caller.h"
#include "server/rpc/producer.h"

namespace modcast {

// Has `record` written while the messages of `produce` travel, and holds back
// the stream's end until the writer is done with it. No thread waits.
template <typename Response>
Producer<Response> Recorded(Producer<Response> produce, NewRecord record,
                            AuditWriter& audit_writer, const Caller& caller) {
  struct Write {
    absl::Mutex mu;
    bool done ABSL_GUARDED_BY(mu) = false;
    std::function<void()> wake ABSL_GUARDED_BY(mu);
  };
  const auto write = std::make_shared<Write>();
  audit_writer.Add(std::move(record), [write](const absl::Status& /*status*/) {
    const absl::MutexLock lock(&write->mu);
    write->done = true;
    if (write->wake) write->wake();
  });
  // A cancelled stream is gone before the write is done.
  std::shared_ptr<Write> awaited(write.get(), [write](Write* /*same*/) {
    const absl::MutexLock lock(&write->mu);
    write->wake = nullptr;
  });
  return [produce = std::move(produce), awaited = std::move(awaited), &caller,
          ending = std::optional<absl::Status>()](
             Response& out) mutable -> absl::StatusOr<Produced> {
    if (!ending) {
      absl::StatusOr<Produced> produced = produce(out);
      if (produced.ok() && *produced != Produced::kEnd) return produced;
      ending = produced.status();
    }
    const absl::MutexLock lock(&awaited->mu);
    if (!awaited->done) {
      awaited->wake = caller.wake;
      return Produced::kNotYet;
    }
    RETURN_IF_ERROR(*ending);
    return Produced::kEnd;
  };
}

}  // namespace modcast

#endif  // MODCAST_SERVER_RPC_RECORDED_STREAM_H_
