#include <bit>
#include <cmath>
#include <deque>
#include <limits>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "sender.h"
#include "span_linker.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/diagnostics/otlp.h"

namespace trimtab {
namespace {

// Queues spans, and exports them in batches on its own thread.
class OtlpTracer final : public Tracer {
 public:
  OtlpTracer(diagnostics_internal::OtlpOptions options, const Metrics& metrics)
      : options_(std::move(options)),
        dropped_spans_(metrics.CounterOf("trimtab_dropped_spans_total",
                                         "Spans that the collector did not receive.")),
        thread_([this](const std::stop_token& stop) { RunExportLoop(stop); }) {}

  ~OtlpTracer() override {
    constexpr absl::Duration kFlushTimeout = absl::Seconds(2);
    const absl::MutexLock lock(&mutex_);
    is_closing_ = true;
    mutex_.AwaitWithTimeout(absl::Condition(&is_flushed_), kFlushTimeout);
  }

  bool ShouldSample(const SpanContext& root) const override {
    // Compare the ratio with a number in [0, 1), made of as many trace ID bits as fit a double.
    constexpr int kBitCount = std::numeric_limits<double>::digits;
    const uint64_t random_bits =
        std::bit_cast<std::array<uint64_t, 2>>(root.trace_id)[1] >> (64 - kBitCount);
    return std::ldexp(static_cast<double>(random_bits), -kBitCount) < options_.sampling_ratio;
  }

  void Export(SpanData span) override {
    const absl::MutexLock lock(&mutex_);
    if (queue_.size() >= options_.max_queue_size) return dropped_spans_.Add();
    queue_.push_back(std::move(span));
  }

 private:
  bool IsBatchReady() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_closing_ || queue_.size() >= options_.max_batch_size;
  }

  // Returns nothing once the tracer is closing and its queue is empty.
  std::optional<std::vector<SpanData>> WaitForBatch() {
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(this, &OtlpTracer::IsBatchReady),
                            options_.export_interval);
    is_flushed_ = is_closing_ && queue_.empty();
    if (is_flushed_) return std::nullopt;
    const auto end = queue_.begin() + std::min(queue_.size(), options_.max_batch_size);
    std::vector<SpanData> batch(std::move_iterator(queue_.begin()), std::move_iterator{end});
    queue_.erase(queue_.begin(), end);
    return batch;
  }

  void RunExportLoop(const Cancellation& stop) {
    diagnostics_internal::SpanLinker linker;
    bool is_failing = false;
    while (std::optional<std::vector<SpanData>> batch = WaitForBatch()) {
      const size_t span_count = batch->size();
      if (span_count == 0) continue;
      const absl::Status status =
          sender_.Send(diagnostics_internal::EncodeTraceRequest(
                           options_.resource_attributes, linker.LinkSpans(*std::move(batch))),
                       stop);
      if (!status.ok()) dropped_spans_.Add(static_cast<double>(span_count));
      if (is_failing == !status.ok()) continue;
      is_failing = !status.ok();
      if (is_failing) {
        LogWarning(StrCat("cannot export spans to the OTLP endpoint: ", status.message()));
      } else {
        LogInfo("exporting spans again");
      }
    }
  }

  const diagnostics_internal::OtlpOptions options_;
  const Counter dropped_spans_;
  diagnostics_internal::OtlpSender sender_{options_};
  absl::Mutex mutex_;
  std::deque<SpanData> queue_ ABSL_GUARDED_BY(mutex_);
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_flushed_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Tracer>> StartOtlpTracer(std::string_view default_service_name,
                                                        const Metrics& metrics) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::optional<diagnostics_internal::OtlpOptions> options,
                           diagnostics_internal::ReadOtlpOptions(default_service_name));
  return options ? std::make_shared<OtlpTracer>(*options, metrics) : nullptr;
}

}  // namespace trimtab
