#ifndef MODCAST_BASE_LRU_CACHE_H_
#define MODCAST_BASE_LRU_CACHE_H_

#include <list>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace modcast {

// Keeps the most recently used values, up to a total cost. Thread-safe.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  // Null if absent.
  std::shared_ptr<Value> Find(const Key& key) ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::MutexLock lock(&mu_);
    const auto it = positions_.find(key);
    if (it == positions_.end()) return nullptr;
    items_.splice(items_.begin(), items_, it->second);
    return it->second->value;
  }

  // Returns the value now kept under `key`: an earlier one, if there is one.
  std::shared_ptr<Value> Insert(const Key& key, std::shared_ptr<Value> value,
                                size_t cost = 1) ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::MutexLock lock(&mu_);
    const auto [it, added] = positions_.try_emplace(key);
    if (!added) return it->second->value;
    items_.push_front({key, value, cost});
    it->second = items_.begin();
    total_cost_ += cost;
    while (total_cost_ > capacity_ && items_.size() > 1) {
      total_cost_ -= items_.back().cost;
      positions_.erase(items_.back().key);
      items_.pop_back();
    }
    return value;
  }

  void Erase(const Key& key) ABSL_LOCKS_EXCLUDED(mu_) {
    const absl::MutexLock lock(&mu_);
    const auto it = positions_.find(key);
    if (it == positions_.end()) return;
    total_cost_ -= it->second->cost;
    items_.erase(it->second);
    positions_.erase(it);
  }

 private:
  struct Item {
    Key key;
    std::shared_ptr<Value> value;
    size_t cost;
  };

  const size_t capacity_;
  absl::Mutex mu_;
  size_t total_cost_ ABSL_GUARDED_BY(mu_) = 0;
  std::list<Item> items_ ABSL_GUARDED_BY(mu_);
  absl::flat_hash_map<Key, typename std::list<Item>::iterator> positions_
      ABSL_GUARDED_BY(mu_);
};

}  // namespace modcast

#endif  // MODCAST_BASE_LRU_CACHE_H_
