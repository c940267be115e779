// A thread pool that runs a handler for each key of a WorkQueue. It doesn't depend on Kubernetes.
//
//   WorkQueue queue;
//   Workers workers(queue, [](const Work& work) { return Upload(work.key()); }, {.count = 8});
//   queue.Add("photos/cat.jpg");
//   workers.Drain();
//
// Errors are logged unless marked Quiet, and repeated errors are aggregated. An exception is
// converted to an error.

#ifndef TRIMTAB_QUEUE_WORKERS_H_
#define TRIMTAB_QUEUE_WORKERS_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "trimtab/queue/work_queue.h"

namespace trimtab {

// Runs `handler`, and converts an exception to an Internal error.
Result CatchExceptions(absl::FunctionRef<Result()> handler);
// Returns whether CatchExceptions created `status` from an exception.
bool IsFromException(const absl::Status& status);

// Returns the stack where the exception of `status` was thrown, or an empty string if unknown.
std::string GetExceptionStack(const absl::Status& status);

namespace queue_internal {
class FailureLog;
}

struct WorkerOptions {
  std::string name = "queue";                     // The "processor" field of its logs.
  int count = 5;                                  // The number of threads.
  absl::Duration stuck_after = absl::Minutes(5);  // The threshold of WorkerStats::stuck.
};

// Thread counts and processing times, for metrics and health checks.
struct WorkerStats {
  int configured = 0;  // The value of WorkerOptions::count.
  int running = 0;     // Threads that are alive.
  int busy = 0;        // Threads that are processing a key.
  int stuck = 0;       // Threads that have processed one key for longer than `stuck_after`.
  absl::Duration longest_busy{};  // The longest elapsed time of a key in progress.
  absl::Duration total_busy{};    // The sum of the elapsed times of the keys in progress.
};

class Workers {
 public:
  using Handler = std::function<Result(const Work&)>;

  // Starts the threads. The queue must outlive them.
  Workers(WorkQueue& queue, Handler handler, WorkerOptions options = {});
  ~Workers();

  // Shuts the queue down, and blocks until the ready keys are processed and the threads have
  // exited. Don't call it from a handler, or concurrently with Drain or Stop.
  void Drain();
  // Like Drain, but drops the ready keys and finishes only the keys in progress.
  void Stop();

  WorkerStats stats() const;  // Thread-safe.

 private:
  static constexpr int64_t kIdle = INT64_MAX;

  struct Worker {
    std::thread thread;
    std::atomic<int64_t> busy_since_nanos = kIdle;
  };

  void RunWorkerLoop(Worker& worker);
  Result RunHandler(const Work& work) const;
  void JoinThreads();

  WorkQueue& queue_;
  const Handler handler_;
  const WorkerOptions options_;
  const std::unique_ptr<queue_internal::FailureLog> failure_log_;
  std::atomic<int> running_count_ = 0;
  std::deque<Worker> workers_;
};

}  // namespace trimtab

#endif  // TRIMTAB_QUEUE_WORKERS_H_
