#ifndef TRIMTAB_QUEUE_FAILURE_LOG_H_
#define TRIMTAB_QUEUE_FAILURE_LOG_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/synchronization/mutex.h"
#include "trimtab/base/backoff.h"
#include "trimtab/queue/work_queue.h"

namespace trimtab::queue_internal {

// Logs failed syncs, and aggregates errors that differ only in their key and their numbers. A
// suppressed line is logged at debug level, and counted in the `suppressed` field of the next line
// of its group. Thread-safe.
class FailureLog {
 public:
  explicit FailureLog(std::string processor_name) : processor_name_(std::move(processor_name)) {}

  // Logs the number of suppressed lines that has not been reported yet.
  ~FailureLog();

  void LogFailure(const Work& work, const absl::Status& error);

 private:
  // The counters of the errors that have one pattern.
  struct Group {
    uint64_t failure_count = 0;
    uint64_t next_reported_count = 10;
    uint64_t suppressed_count = 0;
    absl::Time last_failure_time{};
    absl::Time last_line_time{};
  };

  // Counts a failure in the group of `pattern`. Returns nullopt to suppress its line, and otherwise
  // the number of suppressed lines to report.
  std::optional<uint64_t> CountFailure(const std::string& pattern, absl::Time now);

  const std::string processor_name_;
  absl::Mutex mutex_;
  std::map<std::string, Group> groups_ ABSL_GUARDED_BY(mutex_);
  uint64_t evicted_suppressed_count_ ABSL_GUARDED_BY(mutex_) = 0;
  // Limits the lines of all groups together, so that many distinct errors cannot flood the log.
  TokenBucket line_rate_limiter_{/*per_second=*/2, /*burst=*/100};
};

}  // namespace trimtab::queue_internal

#endif  // TRIMTAB_QUEUE_FAILURE_LOG_H_
