#ifndef TRIMTAB_RUNTIME_STATUS_LATEST_OBJECT_H_
#define TRIMTAB_RUNTIME_STATUS_LATEST_OBJECT_H_

#include <utility>

#include "absl/synchronization/mutex.h"
#include "trimtab/wire/record.h"

namespace trimtab::runtime_internal {

// The newest version of the synced object that a sync has seen. Thread-safe, since a handler may
// write through its client on other threads.
class LatestObject {
 public:
  RecordPtr Get() const {
    const absl::MutexLock lock(&mutex_);
    return record_;
  }

  // Stores `record` as the newest version. Ignores a recreated object, which has another UID.
  // `is_status_write` means that `record` is the response to a write that can change the status.
  void Update(RecordPtr record, bool is_status_write = false) {
    const absl::MutexLock lock(&mutex_);
    if (record_ != nullptr && record_->uid() != record->uid()) return;
    if (is_status_write) status_write_ = record;
    record_ = std::move(record);
  }

  // Returns the response to the last status write since the previous call, or null.
  RecordPtr TakeStatusWrite() {
    const absl::MutexLock lock(&mutex_);
    return std::exchange(status_write_, nullptr);
  }

 private:
  mutable absl::Mutex mutex_;
  RecordPtr record_ ABSL_GUARDED_BY(mutex_);
  RecordPtr status_write_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_LATEST_OBJECT_H_
