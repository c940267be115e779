#include "processor/active_syncs.h"

#include <unistd.h>

#include <algorithm>

#include "trimtab/base/stack_trace.h"

namespace trimtab::runtime_internal {

ActiveSyncs::Registration::Registration(ActiveSyncs& registry, const Work& work, Clock& clock)
    : registry_(registry), work_(work) {
  static thread_local const pid_t kThreadId = gettid();
  const absl::MutexLock lock(&registry_.mutex_);
  registry_.entries_.push_back({&work, &clock, kThreadId});
}

ActiveSyncs::Registration::~Registration() {
  const absl::MutexLock lock(&registry_.mutex_);
  registry_.entries_.erase(std::ranges::find(registry_.entries_, &work_, &Entry::work));
}

std::vector<ActiveSync> ActiveSyncs::List() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<ActiveSync> syncs;
  syncs.reserve(entries_.size());
  for (const Entry& entry : entries_)
    syncs.push_back({entry.work->key(), entry.clock->Now() - entry.work->started()});
  return syncs;
}

std::string ActiveSyncs::CaptureStack(std::string_view key) const {
  StackTrace stack;
  {
    // The lock blocks ~Registration, so the worker cannot move on to another key during the
    // capture.
    const absl::MutexLock lock(&mutex_);
    for (const Entry& entry : entries_) {
      if (entry.work->key() == key) stack = StackTrace::CaptureThread(entry.thread_id);
    }
  }
  return stack.ToString();
}

}  // namespace trimtab::runtime_internal
