#ifndef MODCAST_TESTS_UNIT_TEST_DATABASE_H_
#define MODCAST_TESTS_UNIT_TEST_DATABASE_H_

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "release/digest.h"
#include "server/postgres/postgres_database.h"
#include "server/sqlite/sqlite_database.h"
#include "server/storage/copy.h"

namespace modcast {

// An empty database: a SQLite file, or a new schema of the PostgreSQL whose URL
// (with no parameters) is in $MODCAST_TEST_DATABASE.
class TestDatabase {
 public:
  TestDatabase() {
    const char* const cluster = std::getenv("MODCAST_TEST_DATABASE");
    if (cluster == nullptr) return;
    const std::string schema =
        "unit_" + Digest::Of(scratch_.path().string()).ShortHex();
    url_ = absl::StrCat(cluster, "?options=-csearch_path%3D", schema);
    EXPECT_EQ(Open()->Write([&](sql::Transaction& txn) {
      return txn.Execute("CREATE SCHEMA " + schema, {});
    }),
              absl::OkStatus());
  }

  std::unique_ptr<sql::Database> Open() const {
    if (url_.empty()) return sql::OpenSqlite(scratch_.path() / "db").value();
    const auto snapshot = [this](sql::Database& database) {
      return CopyToSqliteFile(database, scratch_.path());
    };
    return sql::OpenPostgres({url_, snapshot}).value();
  }

 private:
  const ScopedDirectory scratch_ = ScopedDirectory::Create().value();
  std::string url_;
};

using Strings = std::vector<std::string>;

// The first column, which must be text, of each row.
inline Strings Select(sql::Database& database, const std::string& query) {
  Strings values;
  const auto keep = [&](const sql::Row& row) {
    values.push_back(row.String(0));
    return absl::OkStatus();
  };
  EXPECT_EQ(database.Query(query, {}, keep), absl::OkStatus());
  return values;
}

}  // namespace modcast

#endif  // MODCAST_TESTS_UNIT_TEST_DATABASE_H_
