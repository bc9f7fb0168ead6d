#include "server/storage/copy.h"

#include <array>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "release/digest.h"
#include "server/sqlite/sqlite_database.h"
#include "server/store/schema.h"

namespace modcast {
namespace {

// Each has its one row as soon as a server has opened the database.
constexpr std::array kOneRowTables = {"audit_head", "store_identity"};

struct Table {
  std::string Select() const {
    return absl::StrCat("SELECT ", absl::StrJoin(columns, ", "), " FROM ", name,
                        key.empty() ? "" : " ORDER BY ",
                        absl::StrJoin(key, ", ", [](auto* out, auto& part) {
                          out->append(part.second);
                        }));
  }

  std::string Insert() const {
    std::vector<std::string> marks;
    while (marks.size() < columns.size()) {
      marks.push_back(absl::StrCat("$", marks.size() + 1));
    }
    return absl::StrCat("INSERT INTO ", name, " (",
                        absl::StrJoin(columns, ", "), ") VALUES (",
                        absl::StrJoin(marks, ", "), ")");
  }

  std::vector<sql::Value> Values(const sql::Row& row) const {
    std::vector<sql::Value> values(columns.size());
    for (int i = 0; i < std::ssize(columns); ++i) {
      if (row.IsNull(i)) continue;
      if (types[i] == "BLOB") {
        values[i] = sql::Blob{row.Bytes(i)};
      } else if (types[i] == "TEXT") {
        values[i] = row.Bytes(i);
      } else {
        values[i] = row.Integer(i);
      }
    }
    return values;
  }

  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> types;
  std::map<int64_t, std::string> key;  // The primary key's columns, by place.
};

// The tables of a `version` of the schema, each after those that it refers to.
// They are those of a new database, so nothing that a file says of itself
// becomes SQL.
absl::StatusOr<std::vector<Table>> ListTables(int64_t version) {
  ASSIGN_OR_RETURN(const auto model, sql::OpenSqliteToFill(":memory:"));
  std::vector<Table> tables;
  RETURN_IF_ERROR(model->Write([&](sql::Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(Migrate(txn, Migrations().first(version)));
    return txn.Query(
        "SELECT t.name, c.name, c.type, c.pk FROM sqlite_schema t,"
        " pragma_table_info(t.name) c WHERE t.type = 'table'"
        " AND t.name <> 'migrations' ORDER BY t.rowid, c.cid",
        {}, [&](const sql::Row& row) {
          if (tables.empty() || tables.back().name != row.Bytes(0)) {
            tables.push_back({.name = row.String(0)});
          }
          Table& table = tables.back();
          table.columns.push_back(row.String(1));
          table.types.push_back(row.String(2));
          if (row.Integer(3) != 0) table.key[row.Integer(3)] = row.String(1);
          return absl::OkStatus();
        });
  }));
  return tables;
}

// Covers every value of every row, and their order.
class Fingerprint {
 public:
  void Add(sql::Parameters row) {
    for (const sql::Value& value : row) std::visit(*this, value);
  }
  Digest Finish() { return hasher_.Finish(); }

  void operator()(std::monostate /*null*/) { hasher_.Update("null,"); }
  void operator()(int64_t value) { hasher_.Update(absl::StrCat(value, ",")); }
  void operator()(sql::Blob blob) { (*this)(blob.bytes); }
  void operator()(absl::string_view bytes) {
    hasher_.Update(absl::StrCat(bytes.size(), ":"));
    hasher_.Update(bytes);
  }

 private:
  Hasher hasher_;
};

// Returns the number of rows.
absl::StatusOr<int64_t> CopyTable(const Table& table, sql::Transaction& from,
                                  sql::Transaction& to) {
  const std::string insert = table.Insert();
  int64_t rows = 0;
  Fingerprint original;
  RETURN_IF_ERROR(from.Scan(table.Select(), [&](const sql::Row& row) {
    const std::vector<sql::Value> values = table.Values(row);
    original.Add(values);
    ++rows;
    return to.Execute(insert, values);
  }));
  Fingerprint copy;
  RETURN_IF_ERROR(to.Scan(table.Select(), [&](const sql::Row& row) {
    copy.Add(table.Values(row));
    return absl::OkStatus();
  }));
  if (copy.Finish() == original.Finish()) return rows;
  return DataLoss("the copy differs from the original");
}

absl::Status CheckIsEmpty(sql::Transaction& txn,
                          const std::vector<Table>& tables) {
  for (const Table& table : tables) {
    ASSIGN_OR_RETURN(
        const auto row,
        txn.QueryInteger("SELECT 1 FROM " + table.name + " LIMIT 1", {}));
    if (row) {
      return FailedPrecondition(
          "the database holds a store already; copy into an empty one");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ReadVersion(sql::Database& source) {
  int64_t version = 0;
  RETURN_IF_ERROR(source.Query("SELECT max(version) FROM migrations", {},
                               [&](const sql::Row& row) {
                                 version = row.Integer(0);
                                 return absl::OkStatus();
                               }));
  const int64_t known = std::ssize(Migrations());
  if (version >= 1 && version <= known) return version;
  return FailedPrecondition("its schema has version ", version, ", not ", known,
                            "; upgrade modcast-server");
}

// An older `version` lacks some tables, which stay empty. No migration changes
// a table.
absl::Status Copy(sql::Database& source, int64_t version, sql::Database& target,
                  CopyProgress progress) {
  ASSIGN_OR_RETURN(const std::vector<Table> tables, ListTables(version));
  return target.Write([&](sql::Transaction& to) -> absl::Status {
    RETURN_IF_ERROR(Migrate(to, Migrations()));
    // This takes the lock that a first token would need.
    for (const char* table : kOneRowTables) {
      RETURN_IF_ERROR(to.Execute(absl::StrCat("DELETE FROM ", table), {}));
    }
    RETURN_IF_ERROR(CheckIsEmpty(to, tables));
    // The source is retried only before its first row, so it writes none twice.
    return source.Read([&](sql::Transaction& from) -> absl::Status {
      for (const Table& table : tables) {
        ASSIGN_OR_RETURN(
            const int64_t rows,
            Annotate(CopyTable(table, from, to), "table " + table.name));
        progress(table.name, rows);
      }
      return absl::OkStatus();
    });
  });
}

}  // namespace

absl::Status CopyFromSqliteFile(const fs::path& file, sql::Database& target,
                                CopyProgress progress) {
  const auto source = sql::OpenSqliteToRead(file);
  ASSIGN_OR_RETURN(const int64_t version,
                   Annotate(ReadVersion(*source),
                            "cannot copy a store from " + file.string()));
  return Copy(*source, version, target, progress);
}

absl::StatusOr<File> CopyToSqliteFile(sql::Database& source,
                                      const fs::path& directory) {
  ASSIGN_OR_RETURN(const int64_t version, ReadVersion(source));
  ASSIGN_OR_RETURN(const auto scratch, ScopedDirectory::CreateIn(directory));
  const fs::path file = scratch.path() / "copy";
  ASSIGN_OR_RETURN(auto target, sql::OpenSqliteToFill(file));
  RETURN_IF_ERROR(
      Copy(source, version, *target, [](const std::string&, int64_t) {}));
  target.reset();
  return File::Open(file, O_RDONLY);
}

}  // namespace modcast
