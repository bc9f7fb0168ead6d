#ifndef MODCAST_CLIENT_CLI_ARGUMENTS_H_
#define MODCAST_CLIENT_CLI_ARGUMENTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/environment.h"
#include "client/launch/update_policy.h"

namespace modcast {

// The command line, parsed. Each command uses the fields that it declares.
struct Arguments {
  // The flags that are settings, as the variables that they stand for.
  Environment settings;
  bool json = false;

  std::string ref;
  std::string other_ref;  // The second of diff; the channel of promote.
  std::string name;       // A module, a path or a directory.

  // What audit, fleet and yank are to match.
  struct Filter {
    std::string module;
    std::string distribution;
    std::string digest;
    std::string release;
    std::string host;
    std::string identity;
    std::string user;
    std::string kind;
    std::string since;
    std::string until;
  } filter;
  bool follow = false;
  bool reverse = false;
  bool csv = false;

  std::vector<std::string> only;
  uint32_t percent = 100;
  bool wait = false;
  absl::Duration timeout = absl::Minutes(1);
  bool force = false;
  bool undo = false;

  std::string role;
  std::string expires;
  std::vector<std::string> channels;

  std::string message;
  std::string if_at;
  int64_t after = 0;
  std::string sign;  // A secret key's file.
  std::vector<std::string> vouch;
  bool take_over = false;
  bool allow_unsigned = false;

  std::string link;
  int64_t limit = 0;
  bool recursive = false;
  bool patch = false;

  UpdatePolicy update_policy;  // Of run.

  std::vector<std::string> inputs;  // Of publish; for run, the command.
  std::vector<std::string> pythons;
  std::vector<uint32_t> optimizations;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::vector<std::string> remove;
  std::vector<std::string> prefer;
  bool update = false;
  bool prune = false;
  bool dry_run = false;
  bool allow_syntax_errors = false;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_CLI_ARGUMENTS_H_
