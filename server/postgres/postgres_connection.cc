#include "server/postgres/postgres_connection.h"

#include <endian.h>
#include <poll.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"

namespace modcast::sql {
namespace {

constexpr int kBinary = 1;

// The store's SQL is written to run on indexes. A plan that was made while a
// table was small would go on reading, or sorting, all of it.
constexpr char kSessionSettings[] = R"(
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET enable_sort = off;
  SET jit = off;
  SET lock_timeout = '20s';
  SET tcp_keepalives_idle = 10;
  SET tcp_keepalives_interval = 5;
  SET tcp_user_timeout = 30000;
  -- Anything less could lose an acknowledged commit in a crash or a failover.
  SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply';
)";

class PostgresRow : public Row {
 public:
  PostgresRow(const Libpq& pq, const PGresult* result, int row)
      : pq_(pq), result_(result), row_(row) {}

  bool IsNull(int column) const override {
    return pq_.PQgetisnull(result_, row_, column) != 0;
  }
  int64_t Integer(int column) const override {
    // Big-endian, of any width.
    const absl::string_view bytes = Bytes(column);
    uint64_t value = !bytes.empty() && (bytes[0] & 0x80) ? UINT64_MAX : 0;
    for (const char byte : bytes)
      value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<int64_t>(value);
  }
  absl::string_view Bytes(int column) const override {
    return {pq_.PQgetvalue(result_, row_, column),
            static_cast<size_t>(pq_.PQgetlength(result_, row_, column))};
  }

 private:
  const Libpq& pq_;
  const PGresult* result_;
  int row_;
};

// Parameters as libpq takes them, in binary.
struct Arguments {
  static constexpr Oid kInferred = 0, kBytea = 17, kBigint = 20, kText = 25;

  explicit Arguments(Parameters parameters)
      : formats(parameters.size(), kBinary) {
    integers.reserve(parameters.size());
    for (const Value& value : parameters) std::visit(*this, value);
  }

  void operator()(std::monostate /*null*/) { Add(kInferred, {}); }
  void operator()(absl::string_view text) { Add(kText, text); }
  void operator()(Blob blob) { Add(kBytea, blob.bytes); }
  void operator()(int64_t value) {
    const uint64_t& kept = integers.emplace_back(htobe64(value));
    Add(kBigint, {reinterpret_cast<const char*>(&kept), sizeof kept});
  }

  void Add(Oid type, absl::string_view bytes) {
    types.push_back(type);
    const char* const empty = type == kInferred ? nullptr : "";
    values.push_back(bytes.empty() ? empty : bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    size += bytes.size();
  }

  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
  std::vector<uint64_t> integers;
  size_t size = 0;
};

// Whether an SQLSTATE is, or is in the class of, one of `codes`.
bool IsAmong(absl::string_view state,
             std::initializer_list<absl::string_view> codes) {
  return std::ranges::any_of(codes, [&](absl::string_view code) {
    return absl::StartsWith(state, code);
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<PostgresConnection>> PostgresConnection::Open(
    const std::string& url, Patience patience) {
  ASSIGN_OR_RETURN(const Libpq* const pq, Libpq::Load());
  ASSIGN_OR_RETURN(LibpqHandle handle, ConnectToPrimary(*pq, url));
  PGconn* const raw = handle.get();
  std::unique_ptr<PostgresConnection> connection(
      new PostgresConnection(*pq, std::move(handle), std::move(patience)));
  pq->PQsetNoticeReceiver(
      raw,
      [](void* self, const PGresult* notice) {
        auto& told = *static_cast<PostgresConnection*>(self);
        told.warned_ |=
            absl::NullSafeStringView(told.pq_.PQresultErrorField(
                notice, PG_DIAG_SEVERITY_NONLOCALIZED)) == "WARNING";
      },
      connection.get());
  if (pq->PQsetnonblocking(raw, 1) != 0 || !pq->PQenterPipelineMode(raw)) {
    return connection->Lose();
  }
  RETURN_IF_ERROR(connection->ExecuteScript(kSessionSettings));
  return connection;
}

absl::Status PostgresConnection::Run(Mode mode, Database::Body body) {
  mode_ = mode;
  begun_ = answered_ = worth_repeating_ = false;
  failure_ = absl::OkStatus();
  const absl::Status status = body(*this);
  if (!begun_) return status;
  if (status.ok() && mode == Mode::kWrite) {
    absl::Status committed = Commit();
    if (!committed.ok()) RollBack();
    return committed;
  }
  RollBack();
  return status;
}

absl::Status PostgresConnection::Commit() {
  // A connection that died in the pool must be found out while it is still
  // certain that nothing was committed.
  if (!answered_) RETURN_IF_ERROR(Receive());
  RETURN_IF_ERROR(failure_);
  warned_ = false;
  absl::Status status = Send("COMMIT");
  if (status.ok()) status = Receive();
  // A cancelled wait for a standby is only a warning.
  if (lost_ || (status.ok() && warned_)) {
    lost_ = true;
    worth_repeating_ = false;
    return Unavailable(
        "the server's database did not confirm the change, which may or may "
        "not have been made");
  }
  return status;
}

void PostgresConnection::RollBack() {
  // After an error, PostgreSQL skips all up to the next sync. Nobody needs to
  // wait for the answers: the next transaction reads them.
  if (!lost_ && !pending_.empty()) Receive().IgnoreError();
  if (!lost_ && Send("ROLLBACK").ok()) SendSync().IgnoreError();
}

absl::Status PostgresConnection::Query(absl::string_view statement,
                                       Parameters parameters, Visitor visit) {
  RETURN_IF_ERROR(Submit(statement, parameters, 0));
  return Receive([&](size_t /*set*/, const Row& row) { return visit(row); });
}

absl::Status PostgresConnection::QueryEach(absl::string_view statement,
                                           const ParameterSets& sets,
                                           EachVisitor visit) {
  for (const std::vector<Value>& set : sets) RETURN_IF_ERROR(CheckTexts(set));
  for (size_t i = 0; i < sets.size(); ++i) {
    RETURN_IF_ERROR(Submit(statement, sets[i], i));
    if (i + 1 == sets.size() || PipelineIsFull())
      RETURN_IF_ERROR(Receive(visit));
  }
  return absl::OkStatus();
}

absl::Status PostgresConnection::Scan(absl::string_view statement,
                                      Visitor visit) {
  // The mode can be set only for the statement that is next to be answered.
  RETURN_IF_ERROR(Execute("SELECT 1", {}));
  RETURN_IF_ERROR(Receive());
  const std::string text(statement);
  if (!pq_.PQsendQueryParams(handle_.get(), text.c_str(), 0, nullptr, nullptr,
                             nullptr, nullptr, kBinary) ||
      !pq_.PQsetSingleRowMode(handle_.get())) {
    return Lose();
  }
  pending_.push_back({.set = 0});
  return Receive([&](size_t /*set*/, const Row& row) { return visit(row); });
}

absl::Status PostgresConnection::Execute(absl::string_view statement,
                                         Parameters parameters) {
  RETURN_IF_ERROR(Submit(statement, parameters));
  return PipelineIsFull() ? Receive() : absl::OkStatus();
}

absl::Status PostgresConnection::ExecuteScript(const std::string& script) {
  // Text is ordered by its bytes, as in SQLite, whatever the database's locale.
  const std::string text = absl::StrReplaceAll(
      script, {{" BLOB", " BYTEA"}, {" TEXT", " TEXT COLLATE \"C\""}});
  // A pipeline takes one statement at a time.
  RETURN_IF_ERROR(Execute(absl::StrCat("DO $do$ BEGIN EXECUTE $script$", text,
                                       "$script$; END $do$"),
                          {}));
  return Receive();
}

absl::Status PostgresConnection::LockSchema() {
  constexpr int64_t kKey = 0x6d6f6463;  // "modc"
  ASSIGN_OR_RETURN(
      const auto locked,
      QueryInteger("SELECT 1, pg_advisory_xact_lock($1::int, oid::int)"
                   " FROM pg_namespace WHERE nspname = current_schema()",
                   {kKey}));
  if (locked) return absl::OkStatus();
  return FailedPrecondition(
      "the database has no schema of the search_path that this user may use; "
      "make one with CREATE SCHEMA");
}

absl::Status PostgresConnection::Announce() {
  return Execute("NOTIFY modcast", {});
}

absl::Status PostgresConnection::Listen() {
  RETURN_IF_ERROR(Send("LISTEN modcast"));
  return Receive();
}

absl::StatusOr<bool> PostgresConnection::AwaitAnnouncement(
    const File& interrupt, absl::Duration timeout) {
  const auto take_all = [&] {
    bool any = false;
    for (; PGnotify* const taken = pq_.PQnotifies(handle_.get()); any = true) {
      pq_.PQfreemem(taken);
    }
    return any;
  };
  if (take_all()) return true;
  pollfd files[] = {{pq_.PQsocket(handle_.get()), POLLIN},
                    {interrupt.fd(), POLLIN}};
  poll(files, std::size(files),
       static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  if (!pq_.PQconsumeInput(handle_.get())) return Lose();
  return take_all();
}

absl::Status PostgresConnection::Submit(absl::string_view statement,
                                        Parameters parameters,
                                        std::optional<size_t> set) {
  RETURN_IF_ERROR(failure_);
  RETURN_IF_ERROR(CheckTexts(parameters));
  if (mode_ == Mode::kRead && !std::exchange(begun_, true)) {
    RETURN_IF_ERROR(Send("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
  } else if (mode_ == Mode::kWrite && !std::exchange(begun_, true)) {
    RETURN_IF_ERROR(Send("BEGIN ISOLATION LEVEL READ COMMITTED"));
    // A server that freezes must not keep its locks from the others.
    RETURN_IF_ERROR(
        Send("SET LOCAL idle_in_transaction_session_timeout = '10s'"));
  }
  return Send(statement, parameters, set);
}

absl::Status PostgresConnection::Send(absl::string_view statement,
                                      Parameters parameters,
                                      std::optional<size_t> set) {
  const Arguments arguments(parameters);
  const int count = static_cast<int>(parameters.size());
  std::string key(arguments.types.begin(), arguments.types.end());
  absl::StrAppend(&key, statement);
  std::string& name = prepared_[key];
  if (name.empty()) {
    name = absl::StrCat("s", ++names_used_);
    if (!pq_.PQsendPrepare(handle_.get(), name.c_str(), key.c_str() + count,
                           count, arguments.types.data())) {
      return Lose();
    }
    pending_.push_back({.prepares = std::move(key)});
  }
  if (!pq_.PQsendQueryPrepared(
          handle_.get(), name.c_str(), count, arguments.values.data(),
          arguments.lengths.data(), arguments.formats.data(), kBinary)) {
    return Lose();
  }
  pending_.push_back({.set = set});
  pending_bytes_ += arguments.size;
  return absl::OkStatus();
}

absl::Status PostgresConnection::SendSync() {
  if (!pq_.PQpipelineSync(handle_.get())) return Lose();
  pending_.emplace_back();
  return absl::OkStatus();
}

bool PostgresConnection::PipelineIsFull() const {
  return pending_.size() >= 2000 || pending_bytes_ >= (8 << 20);
}

absl::Status PostgresConnection::Receive() {
  return Receive([](size_t, const Row&) { return absl::OkStatus(); });
}

absl::Status PostgresConnection::Receive(EachVisitor visit) {
  RETURN_IF_ERROR(SendSync());
  // What follows a visitor's error is still read, to keep the session in step.
  absl::Status visited;
  for (; !pending_.empty(); pending_.pop_front()) {
    RETURN_IF_ERROR(
        ReceiveOne(pending_.front(), [&](size_t set, const Row& row) {
          answered_ = true;
          if (visited.ok()) visited = visit(set, row);
          return absl::OkStatus();
        }));
  }
  answered_ = true;
  pending_bytes_ = 0;
  return failure_.ok() ? visited : failure_;
}

absl::Status PostgresConnection::ReceiveOne(const Pending& pending,
                                            EachVisitor visit) {
  while (true) {
    RETURN_IF_ERROR(AwaitResult());
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        pq_.PQgetResult(handle_.get()), pq_.PQclear);
    if (!result) return absl::OkStatus();
    const ExecStatusType type = pq_.PQresultStatus(result.get());
    if (type == PGRES_PIPELINE_SYNC) return absl::OkStatus();
    if (type == PGRES_FATAL_ERROR || type == PGRES_PIPELINE_ABORTED) {
      prepared_.erase(pending.prepares);
    }
    if (type == PGRES_FATAL_ERROR) NoteError(result.get());
    if (lost_) return failure_;
    for (int row = 0; pending.set && row < pq_.PQntuples(result.get()); ++row) {
      RETURN_IF_ERROR(visit(*pending.set, PostgresRow(pq_, result.get(), row)));
    }
  }
}

absl::Status PostgresConnection::AwaitResult() {
  constexpr int kPatienceIntervalMs = 200;
  PGconn* const handle = handle_.get();
  for (absl::Time heard = absl::Now(); pq_.PQisBusy(handle);) {
    const int unsent = pq_.PQflush(handle);
    if (unsent < 0) return Lose();
    if (!pq_.PQisBusy(handle)) break;  // Flushing may read.
    pollfd socket{pq_.PQsocket(handle),
                  static_cast<int16_t>(unsent ? POLLIN | POLLOUT : POLLIN)};
    if (poll(&socket, 1, kPatienceIntervalMs) > 0) {
      heard = absl::Now();
    } else if (!patience_(absl::Now() - heard)) {
      Lose("it does not answer").IgnoreError();
      worth_repeating_ = false;
      return failure_;
    }
    if (!pq_.PQconsumeInput(handle)) return Lose();
  }
  if (pq_.PQstatus(handle) == CONNECTION_OK) return absl::OkStatus();
  return Lose();
}

void PostgresConnection::NoteError(const PGresult* result) {
  const auto field = [&](int name) {
    return absl::NullSafeStringView(pq_.PQresultErrorField(result, name));
  };
  const absl::string_view state = field(PG_DIAG_SQLSTATE);
  const absl::string_view message = field(PG_DIAG_MESSAGE_PRIMARY);
  // 25006: it has become read-only, so another host may be the primary.
  if (field(PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR" || state == "25006") {
    return Lose(message).IgnoreError();
  }
  if (!failure_.ok()) return;
  absl::StatusCode code = absl::StatusCode::kInternal;
  if (IsAmong(state, {"22", "54"})) {  // A value is bad, or too large.
    code = absl::StatusCode::kInvalidArgument;
  } else if (IsAmong(state, {"40", "53", "55P03", "57"})) {
    // A deadlock, too few resources, a lock's timeout, a cancellation.
    code = absl::StatusCode::kUnavailable;
  } else if (state == "23503") {  // A foreign key.
    code = absl::StatusCode::kAborted;
  }
  worth_repeating_ = mode_ == Mode::kWrite && IsAmong(state, {"40", "23503"});
  failure_ = {code, absl::StrCat("the server's database: ", message)};
}

absl::Status PostgresConnection::Lose(absl::string_view reason) {
  lost_ = true;
  worth_repeating_ = mode_ == Mode::kWrite || !answered_;
  return failure_ = Unavailable("the server lost its database: ", reason);
}

}  // namespace modcast::sql
