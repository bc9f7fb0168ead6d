#ifndef MODCAST_SERVER_POSTGRES_POSTGRES_CONNECTION_H_
#define MODCAST_SERVER_POSTGRES_POSTGRES_CONNECTION_H_

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/postgres/postgres_connect.h"
#include "server/sql/sql.h"

namespace modcast::sql {

// A session with PostgreSQL, for one thread at a time. Statements are prepared
// once and pipelined: only one whose rows are wanted costs a round trip.
class PostgresConnection : public Transaction {
 public:
  enum class Mode : uint8_t { kOneStatement, kRead, kWrite };

  // Is told for how long the database has been silent, a few times a second,
  // and says whether to go on waiting.
  using Patience = std::function<bool(absl::Duration)>;

  static absl::StatusOr<std::unique_ptr<PostgresConnection>> Open(
      const std::string& url, Patience patience);

  // Runs `body` as one transaction.
  absl::Status Run(Mode mode, Database::Body body);
  // Whether the last Run() failed without effect, and another might not: it
  // lost a race, or found its connection closed.
  bool worth_repeating() const { return worth_repeating_; }
  // Whether the session is of no more use.
  bool lost() const { return lost_; }

  // Subscribes to what any transaction announces.
  absl::Status Listen();
  // Waits until there is an announcement, `interrupt` is readable, or `timeout`
  // has passed. Returns whether there was one.
  absl::StatusOr<bool> AwaitAnnouncement(const File& interrupt,
                                         absl::Duration timeout);

  absl::Status Query(absl::string_view statement, Parameters parameters,
                     Visitor visit) override;
  absl::Status QueryEach(absl::string_view statement, const ParameterSets& sets,
                         EachVisitor visit) override;
  absl::Status Scan(absl::string_view statement, Visitor visit) override;
  absl::Status Execute(absl::string_view statement,
                       Parameters parameters) override;
  absl::Status ExecuteScript(const std::string& script) override;
  absl::Status LockSchema() override;
  absl::Status Announce() override;

 private:
  // Something that was sent, and whose answer has not been read.
  struct Pending {
    std::string prepares;       // A key of `prepared_`, if it is to be that.
    std::optional<size_t> set;  // If its rows are wanted, their number.
  };

  PostgresConnection(const Libpq& pq, LibpqHandle handle, Patience patience)
      : pq_(pq), handle_(std::move(handle)), patience_(std::move(patience)) {}

  // The same as Send(), after it has begun the transaction if need be.
  absl::Status Submit(absl::string_view statement, Parameters parameters,
                      std::optional<size_t> set = std::nullopt);
  absl::Status Send(absl::string_view statement, Parameters parameters = {},
                    std::optional<size_t> set = std::nullopt);
  absl::Status SendSync();
  bool PipelineIsFull() const;

  // These read the answers to all that is pending.
  absl::Status Receive(EachVisitor visit);
  absl::Status Receive();
  absl::Status ReceiveOne(const Pending& pending, EachVisitor visit);
  absl::Status AwaitResult();

  absl::Status Commit();
  void RollBack();
  void NoteError(const PGresult* result);
  absl::Status Lose(absl::string_view reason);
  // The same, for the reason that libpq gives.
  absl::Status Lose() { return Lose(FailureOf(pq_, handle_.get())); }

  const Libpq& pq_;
  const LibpqHandle handle_;
  const Patience patience_;
  // Names, by the types of a statement's parameters and its text.
  absl::flat_hash_map<std::string, std::string> prepared_;
  int64_t names_used_ = 0;
  std::deque<Pending> pending_;
  size_t pending_bytes_ = 0;
  bool lost_ = false;

  // The rest is about the present transaction.
  Mode mode_ = Mode::kOneStatement;
  bool begun_ = false;
  bool answered_ = false;
  bool warned_ = false;
  bool worth_repeating_ = false;
  absl::Status failure_;  // The database's first error, which dooms it.
};

}  // namespace modcast::sql

#endif  // MODCAST_SERVER_POSTGRES_POSTGRES_CONNECTION_H_
