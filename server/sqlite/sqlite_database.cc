#include "server/sqlite/sqlite_database.h"

#include <sqlite3.h>

#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"

namespace modcast::sql {
namespace {

constexpr std::chrono::milliseconds kLongestWait = std::chrono::minutes(1);

constexpr char kWriterSettings[] = R"(
  PRAGMA page_size = 4096;
  PRAGMA journal_mode = WAL;
  -- NORMAL could lose an acknowledged commit in a power cut.
  PRAGMA synchronous = FULL;
  PRAGMA foreign_keys = ON;
  PRAGMA secure_delete = OFF;
  PRAGMA journal_size_limit = 67108864;
  -- Each commit of audit records changes the last pages of many hosts' index
  -- entries. A longer log copies each of them back less often.
  PRAGMA wal_autocheckpoint = 12000;
  PRAGMA cache_size = -16384;
)";

class SqliteRow : public Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  bool IsNull(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  int64_t Integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  absl::string_view Bytes(int column) const override {
    const void* data = sqlite3_column_blob(statement_, column);
    return {static_cast<const char*>(data),
            static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

// Binds one Value. SQLite takes a null pointer for NULL, even with no length.
struct Binder {
  static const char* Data(absl::string_view bytes) {
    return bytes.empty() ? "" : bytes.data();
  }

  int operator()(std::monostate /*null*/) const {
    return sqlite3_bind_null(statement, index);
  }
  int operator()(int64_t value) const {
    return sqlite3_bind_int64(statement, index, value);
  }
  int operator()(absl::string_view text) const {
    return sqlite3_bind_text64(statement, index, Data(text), text.size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, Data(blob.bytes),
                               blob.bytes.size(), SQLITE_STATIC);
  }

  sqlite3_stmt* statement;
  int index;
};

class Connection : public Transaction {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const fs::path& path,
                                                          int flags) {
    auto connection = std::make_unique<Connection>();
    RETURN_IF_ERROR(connection->Check(sqlite3_open_v2(
        path.c_str(), &connection->db_, flags | SQLITE_OPEN_NOMUTEX, nullptr)));
    sqlite3_busy_timeout(connection->db_, kLongestWait.count());
    return connection;
  }

  ~Connection() override {
    for (const auto& [text, prepared] : prepared_) {
      sqlite3_finalize(prepared.statement);
    }
    sqlite3_close(db_);
  }

  absl::Status Query(absl::string_view text, Parameters parameters,
                     Visitor visit) override {
    RETURN_IF_ERROR(CheckTexts(parameters));
    Prepared& prepared = prepared_[text];
    if (prepared.statement == nullptr) {
      RETURN_IF_ERROR(Check(sqlite3_prepare_v3(
          db_, text.data(), static_cast<int>(text.size()),
          SQLITE_PREPARE_PERSISTENT, &prepared.statement, nullptr)));
    }
    sqlite3_stmt* const statement = prepared.statement;
    const absl::Cleanup reset = [&] { sqlite3_reset(statement); };
    // To SQLite, $2 is a name: its position is that of its first use.
    std::vector<int>& positions = prepared.positions;
    while (positions.size() < parameters.size()) {
      positions.push_back(sqlite3_bind_parameter_index(
          statement, absl::StrCat("$", positions.size() + 1).c_str()));
    }
    size_t number = 0;
    for (const Value& value : parameters) {
      RETURN_IF_ERROR(
          Check(std::visit(Binder{statement, positions[number++]}, value)));
    }
    int result = sqlite3_step(statement);
    for (; result == SQLITE_ROW; result = sqlite3_step(statement)) {
      RETURN_IF_ERROR(visit(SqliteRow(statement)));
    }
    return Check(result);
  }

  absl::Status ExecuteScript(const std::string& script) override {
    // Only under this name is a 64-bit key the row's own, with no second index.
    const std::string text = absl::StrReplaceAll(
        script, {{"BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"}});
    return Check(sqlite3_exec(db_, text.c_str(), nullptr, nullptr, nullptr));
  }

  absl::Status Announce() override {
    announced_ = true;
    return absl::OkStatus();
  }

  // Whether the present transaction has.
  bool announced() const { return announced_; }

  absl::Status Run(absl::string_view begin, Database::Body body) {
    announced_ = false;
    RETURN_IF_ERROR(Execute(begin, {}));
    absl::Status status = body(*this);
    if (status.ok()) status = Execute("COMMIT", {});
    if (sqlite3_get_autocommit(db_) == 0) {
      status.Update(Execute("ROLLBACK", {}));
    }
    return status;
  }

 private:
  struct Prepared {
    sqlite3_stmt* statement = nullptr;
    std::vector<int> positions;  // Of $1, $2, ...
  };

  absl::Status Check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
    absl::StatusCode code = absl::StatusCode::kInternal;
    if (result == SQLITE_BUSY) code = absl::StatusCode::kUnavailable;
    if (sqlite3_extended_errcode(db_) == SQLITE_CONSTRAINT_FOREIGNKEY) {
      code = absl::StatusCode::kAborted;
    }
    return {code, absl::StrCat("the server's database: ", sqlite3_errmsg(db_))};
  }

  sqlite3* db_ = nullptr;
  absl::flat_hash_map<std::string, Prepared> prepared_;
  bool announced_ = false;
};

// One connection does every write, and so every checkpoint: before 3.51.3,
// SQLite can lose commits when two connections do those at the same instant.
class SqliteDatabase : public Database {
 public:
  using Clock = std::chrono::steady_clock;

  SqliteDatabase(fs::path path, std::unique_ptr<Connection> writer)
      : path_(std::move(path)), writer_(std::move(writer)) {}

  absl::Status Read(Body body) override {
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader, TakeReader());
    absl::Status status = reader->Run("BEGIN", body);
    const absl::MutexLock lock(&readers_mu_);
    idle_readers_.push_back(std::move(reader));
    return status;
  }

  absl::Status Write(Body body) override {
    if (!writer_) return absl::InternalError("the database is read-only");
    const std::unique_lock lock = AwaitTurn();
    if (!lock) return Unavailable("the server's database stays busy");
    absl::Status status =
        writer_->Run("BEGIN IMMEDIATE", [&](Transaction& txn) {
          RETURN_IF_ERROR(body(txn));
          if (writer_->announced()) quiet_since_ = kCommitting;
          return absl::OkStatus();
        });
    if (writer_->announced()) quiet_since_ = Clock::now();
    return status;
  }

  // The lock on the data directory makes this the only writer.
  std::optional<Clock::time_point> QuietSince() const override {
    const Clock::time_point time = quiet_since_;
    return time == kCommitting ? std::nullopt : std::optional(time);
  }

  absl::StatusOr<File> Snapshot() override {
    // One statement is one read transaction, so writers neither wait nor
    // restart it.
    ASSIGN_OR_RETURN(const auto scratch,
                     ScopedDirectory::CreateIn(path_.parent_path()));
    const std::string copy = scratch.path() / "copy";
    ASSIGN_OR_RETURN(const auto reader,
                     Connection::Open(path_, SQLITE_OPEN_READONLY));
    RETURN_IF_ERROR(reader->Execute("VACUUM INTO $1", {copy}));
    return File::Open(copy, O_RDONLY);
  }

 private:
  // A mutex is not fair: a thread that writes all the time could take it back
  // each time before a waiting one has woken. Here it cannot get past that one.
  std::unique_lock<std::timed_mutex> AwaitTurn() {
    const auto deadline = std::chrono::system_clock::now() + kLongestWait;
    const std::unique_lock next(next_writer_mu_, deadline);
    if (!next) return {};
    return {writer_mu_, deadline};
  }

  absl::StatusOr<std::unique_ptr<Connection>> TakeReader() {
    if (const absl::MutexLock lock(&readers_mu_); !idle_readers_.empty()) {
      std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
      return reader;
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Connection> reader,
                     Connection::Open(path_, SQLITE_OPEN_READONLY));
    // Room for the index pages of one search of a long audit log.
    RETURN_IF_ERROR(reader->ExecuteScript("PRAGMA cache_size = -8192"));
    return reader;
  }

  static constexpr Clock::time_point kCommitting = Clock::time_point::max();

  const fs::path path_;
  std::atomic<Clock::time_point> quiet_since_ = Clock::now();
  std::timed_mutex next_writer_mu_;
  std::timed_mutex writer_mu_;  // Guards writer_.
  // Declared before the readers, so that it closes last and folds the log in.
  std::unique_ptr<Connection> writer_;
  absl::Mutex readers_mu_;
  std::vector<std::unique_ptr<Connection>> idle_readers_
      ABSL_GUARDED_BY(readers_mu_);
};

// SQLite takes this only before its first use.
void Configure() {
  // Counting memory takes one lock for all connections on every allocation.
  [[maybe_unused]] static const int configured =
      sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

// A backup is not in WAL mode. So a log beside one is that of the database
// which it replaced, and SQLite would play that over it.
absl::Status CheckLogIsItsOwn(const fs::path& path) {
  constexpr uint64_t kWriteVersionOffset = 18;
  const std::string log = path.string() + "-wal";
  std::error_code absent;
  if (fs::is_empty(log, absent) || absent) return absl::OkStatus();
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  if (file.ReadAt(kWriteVersionOffset, 1).value_or("") != "\1") {
    return absl::OkStatus();
  }
  return FailedPrecondition(
      "it is a backup, but ", log,
      " is left from the database before it; move that away");
}

absl::StatusOr<std::unique_ptr<Database>> OpenToWrite(const fs::path& path,
                                                      const char* settings) {
  Configure();
  ASSIGN_OR_RETURN(
      std::unique_ptr<Connection> writer,
      Connection::Open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  RETURN_IF_ERROR(writer->ExecuteScript(settings));
  return std::make_unique<SqliteDatabase>(path, std::move(writer));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const fs::path& path) {
  // SQLite would make the file readable by all. Its log files copy this mode.
  RETURN_IF_ERROR(File::Open(path, O_RDWR | O_CREAT, 0600).status());
  RETURN_IF_ERROR(CheckLogIsItsOwn(path));
  return OpenToWrite(path, kWriterSettings);
}

absl::StatusOr<std::unique_ptr<Database>> OpenSqliteToFill(
    const fs::path& path) {
  return OpenToWrite(path, "PRAGMA synchronous = OFF");
}

std::unique_ptr<Database> OpenSqliteToRead(const fs::path& path) {
  Configure();
  return std::make_unique<SqliteDatabase>(path, nullptr);
}

}  // namespace modcast::sql
