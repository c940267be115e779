#include "trimtab/queue/workers.h"

#include <array>
#include <exception>

#include "absl/strings/cord.h"
#include "failure_log.h"
#include "trimtab/api/text.h"
#include "trimtab/base/crash_handler.h"
#include "trimtab/base/log.h"
#include "trimtab/base/stack_trace.h"

namespace trimtab {
namespace {

constexpr absl::string_view kExceptionPayloadUrl = "trimtab.dev/thrown";

absl::Status MakeExceptionError(std::string_view detail) {
  absl::Status status = absl::InternalError(StrCat("the handler threw", detail));
  status.SetPayload(kExceptionPayloadUrl, absl::Cord(StackTrace::GetThrowSite().ToString()));
  return status;
}

}  // namespace

bool IsFromException(const absl::Status& status) {
  return status.GetPayload(kExceptionPayloadUrl).has_value();
}

std::string GetExceptionStack(const absl::Status& status) {
  return std::string(status.GetPayload(kExceptionPayloadUrl).value_or(absl::Cord()));
}

Result CatchExceptions(absl::FunctionRef<Result()> handler) {
  try {
    return handler();
  } catch (const std::exception& error) {
    return MakeExceptionError(StrCat(": ", error.what()));
  } catch (...) {
    return MakeExceptionError(" an exception that is not a std::exception");
  }
}

Workers::Workers(WorkQueue& queue, Handler handler, WorkerOptions options)
    : queue_(queue),
      handler_(std::move(handler)),
      options_(std::move(options)),
      failure_log_(std::make_unique<queue_internal::FailureLog>(options_.name)),
      workers_(std::max(options_.count, 0)) {
  for (Worker& worker : workers_) {
    ++running_count_;
    worker.thread = std::thread([this, &worker] { RunWorkerLoop(worker); });
  }
}

Workers::~Workers() { Stop(); }

void Workers::Drain() {
  queue_.Drain();
  JoinThreads();
}

void Workers::Stop() {
  queue_.Stop();
  JoinThreads();
}

void Workers::JoinThreads() {
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

WorkerStats Workers::stats() const {
  WorkerStats stats{.configured = options_.count, .running = running_count_};
  const absl::Time now = queue_.clock().Now();
  for (const Worker& worker : workers_) {
    const int64_t busy_since_nanos = worker.busy_since_nanos;
    if (busy_since_nanos == kIdle) continue;
    ++stats.busy;
    const absl::Duration busy_duration = now - absl::FromUnixNanos(busy_since_nanos);
    if (busy_duration > options_.stuck_after) ++stats.stuck;
    stats.longest_busy = std::max(stats.longest_busy, busy_duration);
    stats.total_busy += busy_duration;
  }
  return stats;
}

void Workers::RunWorkerLoop(Worker& worker) {
  const AlternateSignalStack signal_stack;
  for (std::optional<Work> work = queue_.Take(); work;) {
    worker.busy_since_nanos.store(absl::ToUnixNanos(work->started()), std::memory_order_relaxed);
    const Result result = RunHandler(*work);
    worker.busy_since_nanos.store(kIdle, std::memory_order_relaxed);
    std::optional<Work> next_work = queue_.FinishAndTake(*work, result);
    work.reset();
    if (next_work) work.emplace(*std::move(next_work));
  }
  --running_count_;
}

Result Workers::RunHandler(const Work& work) const {
  // The sync ID is the low 40 bits of the start time in microseconds, which distinguishes the runs
  // of one key even across restarts.
  const absl::AlphaNum sync_id(absl::Hex(absl::ToUnixMicros(work.started()) & 0xffffffffff));
  const std::array<LogField, 3> fields = {{{"processor", options_.name},
                                           {"key", work.key()},
                                           {"sync", ToStdStringView(sync_id.Piece())}}};
  const LogScope scope(fields);
  Result result = CatchExceptions([&] { return handler_(work); });
  if (!result.ok()) failure_log_->LogFailure(work, result.status());
  return result;
}

}  // namespace trimtab
