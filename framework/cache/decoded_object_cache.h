#ifndef TRIMTAB_CACHE_DECODED_OBJECT_CACHE_H_
#define TRIMTAB_CACHE_DECODED_OBJECT_CACHE_H_

#include <array>
#include <atomic>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "trimtab/cache/informer.h"

namespace trimtab::cache_internal {

// Decodes records, and caches the decoded objects that are read repeatedly. An object that is read
// only once, as most are, is not cached, since freeing it immediately is cheaper. Thread-safe.
class DecodedObjectCache {
 public:
  absl::StatusOr<AnyObject> Decode(const Resource& resource, const RecordPtr& record,
                                   const TypeInfo& type);

 private:
  // The limit on the total encoded size of the cached objects. A decoded object is about four times
  // as large as its encoding.
  static constexpr size_t kCapacityBytes = size_t{256} << 10;

  using Key = std::pair<const Record*, const TypeInfo*>;
  struct Entry {
    // This reference keeps the record alive, so that no other record gets the address in Key.
    RecordPtr record;
    AnyObject object;
    // Whether the entry was read since eviction last considered it.
    bool referenced = false;
  };

  // Stores `record` in `recently_read_`, and returns whether it was already there.
  bool TestAndMarkRecentlyRead(const Record* record);

  // The addresses of recently read records, indexed by their hash. A collision only causes one
  // extra decode.
  std::array<std::atomic<const Record*>, 1024> recently_read_{};
  absl::Mutex mutex_;
  absl::flat_hash_map<Key, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::deque<Key> eviction_queue_ ABSL_GUARDED_BY(mutex_);
  size_t size_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace trimtab::cache_internal

#endif  // TRIMTAB_CACHE_DECODED_OBJECT_CACHE_H_
