#include "server/rpc/import_history.h"

#include "release/limits.h"

namespace modcast {

std::vector<std::string> ImportHistory::Note(const std::string& identity,
                                             const std::string& program,
                                             const std::string& name) {
  if (program.empty() || program.size() > kMaxPathSize) return {};
  std::shared_ptr<Imports> imports = history_.Find({identity, program});
  if (!imports) {
    imports = history_.Insert({identity, program}, std::make_shared<Imports>());
  }
  const absl::MutexLock lock(&imports->mu);
  std::vector<std::string> others = imports->names;
  if (std::erase(others, name) == 0 && others.size() < kMaxNames) {
    imports->names.push_back(name);
  }
  return others;
}

std::vector<std::string> ImportHistory::Of(const std::string& identity,
                                           const std::string& program) {
  const std::shared_ptr<Imports> imports = history_.Find({identity, program});
  if (!imports) return {};
  const absl::MutexLock lock(&imports->mu);
  return imports->names;
}

}  // namespace modcast
