#include "server/rpc/offers.h"

#include "absl/container/flat_hash_set.h"
#include "proto/transport.h"

namespace modcast {
namespace {

// Each name's providers and what they require come before the next name's.
std::vector<const Distribution*> InOrderOfUse(
    const Selection& selection, absl::Span<const std::string> names) {
  std::vector<const Distribution*> order;
  absl::flat_hash_set<const Distribution*> seen;
  const auto add = [&](const auto& distributions) {
    for (const Distribution* distribution : distributions) {
      if (seen.insert(distribution).second) order.push_back(distribution);
    }
  };
  size_t next = 0;
  for (const std::string& name : names) {
    for (add(selection.Providers(name)); next < order.size(); ++next) {
      add(selection.Requirements(*order[next]));
    }
  }
  return order;
}

}  // namespace

std::vector<Node> TreesToOffer(const Selection& selection,
                               absl::Span<const std::string> names,
                               const BytecodeKey& bytecode) {
  constexpr uint64_t kHeaderPerNode = 100;
  std::vector<Node> trees;
  absl::flat_hash_set<Digest> seen;
  uint64_t room = kMaxOfferSize;
  for (const Distribution* distribution : InOrderOfUse(selection, names)) {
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
