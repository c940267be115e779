#ifndef TRIMTAB_HOST_WRITE_TRACKER_H_
#define TRIMTAB_HOST_WRITE_TRACKER_H_

#include <memory>

#include "absl/synchronization/mutex.h"
#include "trimtab/client/client.h"

namespace trimtab::host_internal {

// Records whether the server may still apply a write that was sent. Thread-safe.
class WriteTracker {
 public:
  void BeginWrite();
  void EndWrite(bool is_outcome_unknown);

  // Whether a write is in flight, or ended with an unknown outcome within the last `period`.
  bool MayHavePendingWrite(absl::Duration period) const;

 private:
  mutable absl::Mutex mutex_;
  int in_flight_count_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_unknown_outcome_time_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

// Returns a client with the configuration and connections of `client` that reports to `tracker`.
Client TrackWrites(const Client& client, std::shared_ptr<WriteTracker> tracker);

}  // namespace trimtab::host_internal

#endif  // TRIMTAB_HOST_WRITE_TRACKER_H_
