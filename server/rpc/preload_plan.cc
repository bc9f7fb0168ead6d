#include "server/rpc/preload_plan.h"

#include "absl/container/flat_hash_set.h"
#include "base/reachable.h"
#include "proto/transport.h"

namespace modcast {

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
