#ifndef TRIMTAB_CACHE_STORE_INDEX_H_
#define TRIMTAB_CACHE_STORE_INDEX_H_

#include <string>
#include <vector>

#include "store.h"

namespace trimtab::cache_internal {

// An index that is updated lazily, when it is read. It therefore adds almost no cost to a write, is
// consistent with reads of the store, and runs its function outside the store's lock. Thread-safe.
class StoreIndex {
 public:
  StoreIndex(Store& store, Informer::IndexFunction function)
      : store_(store), function_(std::move(function)), tracker_(store.AddTracker()) {}
  ~StoreIndex() { store_.RemoveTracker(tracker_); }

  // Appends the records that are indexed under `value`.
  void Find(std::string_view value, std::vector<RecordPtr>& records);

  size_t Count(std::string_view value);

 private:
  // Reindexes the stale keys, and returns the keys that are indexed under `value`.
  const absl::flat_hash_set<std::string>& GetKeys(std::string_view value)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Reindexes `key`. A null `record` removes it from the index.
  void Update(const std::string& key, const RecordPtr& record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Store& store_;
  const Informer::IndexFunction function_;
  const Store::Tracker tracker_;
  absl::Mutex mutex_;
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>> keys_by_value_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::vector<std::string>> values_by_key_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_STORE_INDEX_H_
