#ifndef TRIMTAB_RUNTIME_PROCESSOR_CRASH_BACKOFF_H_
#define TRIMTAB_RUNTIME_PROCESSOR_CRASH_BACKOFF_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/base/crash_journal.h"
#include "trimtab/queue/work_queue.h"

namespace trimtab::runtime_internal {

// Delays the keys whose syncs crashed an earlier process, so that the other keys are synced first.
// Thread-safe.
class CrashBackoff {
 public:
  // The decision to requeue a key after `delay` instead of syncing it now.
  struct Deferral {
    absl::Duration delay;
    // Whether this is the first deferral of the key in this process.
    bool is_first = false;
  };

  // `journal` may be null. The queue must outlive this object.
  CrashBackoff(std::shared_ptr<const CrashJournal> journal, std::string processor_name,
               const WorkQueue& queue);

  // Returns a Deferral if the sync of `target` must wait, or nullopt if it may run now. The first
  // call for a key that has crashed starts that key's backoff delay.
  std::optional<Deferral> DeferIfCrashed(const CrashScope::SyncTarget& target);

  // Removes the crashes of `key` from this object and from the journal. Call it when a sync of
  // `key` has returned, even with an error.
  void ClearKey(const std::string& key);

  // Returns a message with the last signal and the crash count of `key`, or an empty string if
  // `key` has no recorded crash.
  std::string DescribeCrashes(std::string_view key) const;

 private:
  struct KeyState {
    std::vector<CrashRecord> records{};
    // The start of the backoff delay. It is unset until the first DeferIfCrashed call for the key.
    std::optional<absl::Time> start_time{};
  };

  const std::shared_ptr<const CrashJournal> journal_;
  const std::string processor_name_;
  const WorkQueue& queue_;
  // Mirrors `!keys_.empty()`, so that a sync takes no lock when no key has crashed.
  std::atomic<bool> has_keys_ = false;
  mutable absl::Mutex mutex_;
  std::map<std::string, KeyState, std::less<>> keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_CRASH_BACKOFF_H_
