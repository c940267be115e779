#ifndef TRIMTAB_RUNTIME_PROCESSOR_ACTIVE_SYNCS_H_
#define TRIMTAB_RUNTIME_PROCESSOR_ACTIVE_SYNCS_H_

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// The syncs that a processor's workers are running. Thread-safe.
class ActiveSyncs {
 public:
  // Lists the calling thread's sync in `registry` for the lifetime of this object. The
  // constructor's arguments must outlive this object.
  class Registration {
   public:
    Registration(ActiveSyncs& registry, const Work& work, Clock& clock);
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

   private:
    ActiveSyncs& registry_;
    const Work& work_;
  };

  // Returns the running syncs, oldest first.
  std::vector<ActiveSync> List() const;
  // Implements Processor::CaptureStack.
  std::string CaptureStack(std::string_view key) const;

 private:
  struct Entry {
    const Work* work;
    Clock* clock;
    pid_t thread_id;
  };

  mutable absl::Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);  // The oldest sync is first.
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_PROCESSOR_ACTIVE_SYNCS_H_
