#ifndef TRIMTAB_RUNTIME_SYNC_SYNC_METRICS_H_
#define TRIMTAB_RUNTIME_SYNC_SYNC_METRICS_H_

#include <string>
#include <vector>

#include "trimtab/base/metrics.h"
#include "trimtab/runtime/processor.h"

namespace trimtab::runtime_internal {

// One processor's metrics, under the names and labels of controller-runtime and client-go.
class SyncMetrics {
 public:
  SyncMetrics(const Metrics& metrics, const std::string& processor);

  // Records one finished sync. `timeout` is the processor's limit on `duration`.
  void Record(const Work& work, const Result& result, absl::Duration duration,
              absl::Duration timeout) const;

  // Returns the metrics that are derived from `stats`.
  static std::vector<Sample> CollectSamples(const std::string& processor,
                                            const ProcessorStats& stats);

 private:
  const Counter successes_;
  const Counter requeues_;
  const Counter failures_;
  const Counter errors_;
  const Counter terminal_errors_;
  const Counter exceptions_;
  const Counter timeouts_;
  const Histogram sync_seconds_;
  const Histogram wait_seconds_;
  const Histogram work_seconds_;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_SYNC_SYNC_METRICS_H_
