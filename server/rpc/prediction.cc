#include "server/rpc/prediction.h"

#include "absl/container/flat_hash_set.h"
#include "base/reachable.h"
#include "proto/transport.h"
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

std::vector<Node> TreesToPreload(const Selection& selection,
                                 absl::Span<const std::string> names,
                                 const BytecodeKey& bytecode) {
  constexpr uint64_t kHeaderPerNode = 100;
  std::vector<const Distribution*> providers;
  for (const std::string& name : names) {
    std::ranges::copy(selection.Providers(name), std::back_inserter(providers));
  }
  const auto needs = [&](auto* one) { return selection.Requirements(*one); };
  std::vector<Node> trees;
  absl::flat_hash_set<Digest> seen;
  uint64_t room = kMaxPreloadSize;
  for (const Distribution* distribution : Reachable(providers, needs)) {
    for (const Node& tree : {distribution->files, distribution->metadata,
                             TreeFor(distribution->bytecode, bytecode)}) {
      const uint64_t size = tree.size + kHeaderPerNode * tree.count;
      if (tree.count == 0 || size > room || !seen.insert(tree.digest).second)
        continue;
      trees.push_back(tree);
      room -= size;
    }
  }
  return trees;
}

}  // namespace modcast
