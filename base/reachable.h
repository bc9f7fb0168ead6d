#ifndef MODCAST_BASE_REACHABLE_H_
#define MODCAST_BASE_REACHABLE_H_

#include <vector>

#include "absl/container/flat_hash_set.h"

namespace modcast {

// `roots` and all that they lead to, each once. `needs(item)` lists where an
// item leads. What a root needs comes before the next root: the order of use.
template <typename T, typename Needs>
std::vector<T> Reachable(const std::vector<T>& roots, Needs needs) {
  std::vector<T> order;
  absl::flat_hash_set<T> seen;
  const auto add = [&](const T& item) {
    if (seen.insert(item).second) order.push_back(item);
  };
  size_t next = 0;
  for (const T& root : roots) {
    for (add(root); next < order.size(); ++next) {
      for (const T& needed : needs(order[next])) add(needed);
    }
  }
  return order;
}

}  // namespace modcast

#endif  // MODCAST_BASE_REACHABLE_H_
