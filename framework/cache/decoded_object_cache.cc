#include "decoded_object_cache.h"

#include "absl/container/inlined_vector.h"
#include "trimtab/api/status.h"

namespace trimtab::cache_internal {

bool DecodedObjectCache::TestAndMarkRecentlyRead(const Record* record) {
  auto& slot = recently_read_[absl::Hash<const Record*>()(record) % recently_read_.size()];
  if (slot.load(std::memory_order_relaxed) == record) return true;
  slot.store(record, std::memory_order_relaxed);
  return false;
}

absl::StatusOr<AnyObject> DecodedObjectCache::Decode(const Resource& resource,
                                                     const RecordPtr& record,
                                                     const TypeInfo& type) {
  const Key key(record.get(), &type);
  const bool was_recently_read = TestAndMarkRecentlyRead(record.get());
  {
    const absl::MutexLock lock(&mutex_);
    if (const auto found = entries_.find(key); found != entries_.end()) {
      found->second.referenced = true;
      return found->second.object;
    }
  }
  AnyValue value = MakeAnyValue(type);
  TRIMTAB_RETURN_IF_ERROR(record->Decode(resource, type, value.get()));
  AnyObject object = std::move(value);
  if (!was_recently_read) return object;

  absl::InlinedVector<Entry, 2> evicted;  // Destroyed after the lock is released.
  const absl::MutexLock lock(&mutex_);
  if (!entries_.try_emplace(key, Entry{record, object}).second) return object;
  // Second-chance eviction: a referenced entry moves to the back of the queue instead.
  while (!eviction_queue_.empty() && size_bytes_ + record->size() > kCapacityBytes) {
    const auto oldest = entries_.find(eviction_queue_.front());
    eviction_queue_.pop_front();
    if (std::exchange(oldest->second.referenced, false)) {
      eviction_queue_.push_back(oldest->first);
    } else {
      size_bytes_ -= oldest->second.record->size();
      evicted.push_back(std::move(oldest->second));
      entries_.erase(oldest);
    }
  }
  eviction_queue_.push_back(key);
  size_bytes_ += record->size();
  return object;
}

}  // namespace trimtab::cache_internal
