#ifndef MODCAST_CLIENT_REMOTE_TRIES_H_
#define MODCAST_CLIENT_REMOTE_TRIES_H_

#include <grpcpp/grpcpp.h>

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "absl/time/time.h"
#include "client/remote/connection.h"
#include "client/remote/retry_schedule.h"

namespace modcast {

// What a try that failed leaves for the next.
enum class Headway {
  kNone,      // It starts where this one did.
  kAdvanced,  // It goes on from further along, so patience starts afresh.
  kFinal,     // There can be none: it would repeat what the caller has seen.
};

struct Attempt {
  grpc::Status status;
  Headway headway = Headway::kNone;
};

// How a try ended.
struct Ending {
  std::shared_ptr<Connection> connection;
  Attempt attempt;
  std::optional<Outage> outage;  // Unset if the server answered.
  std::string yanked;  // The release that the server refused, if it said.
};

// Makes the tries of one call, on the caller's thread.
class Tries {
 public:
  virtual ~Tries() = default;

  // Starts a try that may last until `deadline`, and waits for it until
  // `until`. Returns any try's answer, or else this one's failure or silence.
  virtual Ending Run(const std::shared_ptr<Connection>& connection,
                     absl::Time deadline, absl::Time until) = 0;
  // An earlier try's answer. Nothing at `until`, or once all have failed.
  virtual std::optional<Ending> AwaitAnswer(absl::Time until) = 0;
};

// Each runs to its end, however long that takes.
class StreamTries : public Tries {
 public:
  using Try = std::function<Attempt(Connection&, grpc::ClientContext&)>;

  explicit StreamTries(Try attempt) : attempt_(std::move(attempt)) {}

  Ending Run(const std::shared_ptr<Connection>& connection, absl::Time deadline,
             absl::Time until) override;
  std::optional<Ending> AwaitAnswer(absl::Time /*until*/) override {
    return std::nullopt;
  }

 private:
  const Try attempt_;
};

// Silence does not tell a slow server from a dead connection, so each try lives
// until its deadline, and the first answer counts. Those that are left are
// cancelled when this goes.
class UnaryTries : public Tries {
 public:
  // Starts the call, with `status` as its tag in the queue. The result keeps
  // alive what the call needs, and is called if its answer is the one to take.
  using Start = std::function<std::function<void()>(
      Connection&, grpc::ClientContext&, grpc::CompletionQueue&,
      grpc::Status& status)>;

  explicit UnaryTries(Start start) : start_(std::move(start)) {}
  ~UnaryTries() override;

  Ending Run(const std::shared_ptr<Connection>& connection, absl::Time deadline,
             absl::Time until) override;
  std::optional<Ending> AwaitAnswer(absl::Time until) override;

 private:
  struct Runner {
    std::shared_ptr<Connection> connection;
    grpc::ClientContext context;
    grpc::Status status;
    std::function<void()> take;
  };

  // The next try to end, which is then forgotten. Nothing at `until`.
  std::optional<Ending> Next(absl::Time until);

  const Start start_;
  grpc::CompletionQueue queue_;
  std::list<Runner> running_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_REMOTE_TRIES_H_
