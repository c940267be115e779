#ifndef TRIMTAB_RUNTIME_CONTAINERS_LRU_MAP_H_
#define TRIMTAB_RUNTIME_CONTAINERS_LRU_MAP_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {

// A map from strings that orders its entries by their last use. Not thread-safe.
template <class Value>
class LruMap {
 public:
  struct Entry {
    explicit Entry(std::string_view entry_key) : key(entry_key) {}

    const std::string key;
    Value value{};
  };

  // `max_entry_count` must be at least 1.
  explicit LruMap(size_t max_entry_count = SIZE_MAX) : max_entry_count_(max_entry_count) {}
  LruMap(const LruMap&) = delete;
  LruMap& operator=(const LruMap&) = delete;

  // Returns the value of `key`, which is inserted if absent, and makes it the most recently used
  // entry. An insertion into a full map evicts the least recently used entry.
  Value& GetOrInsert(std::string_view key) {
    if (const auto position = index_.find(ToAbslStringView(key)); position != index_.end()) {
      entries_.splice(entries_.begin(), entries_, position->second);
    } else {
      if (entries_.size() == max_entry_count_) EvictLeastRecent();
      entries_.emplace_front(key);
      index_[entries_.front().key] = entries_.begin();
    }
    return entries_.front().value;
  }

  // Returns null if `key` is absent. Does not count as a use of `key`.
  Value* Find(std::string_view key) {
    const auto position = index_.find(ToAbslStringView(key));
    return position != index_.end() ? &position->second->value : nullptr;
  }
  const Value* Find(std::string_view key) const { return const_cast<LruMap*>(this)->Find(key); }

  // Removes the least recently used entry. The map must not be empty.
  void EvictLeastRecent() {
    index_.erase(entries_.back().key);
    entries_.pop_back();
  }

  // Returns all entries, with the most recently used one first.
  const std::list<Entry>& entries() const { return entries_; }

 private:
  const size_t max_entry_count_;
  std::list<Entry> entries_;
  // Maps each key to its entry. The string_view keys point to the strings in `entries_`.
  absl::flat_hash_map<absl::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_CONTAINERS_LRU_MAP_H_
