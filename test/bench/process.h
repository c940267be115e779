#ifndef TRIMTAB_TEST_BENCH_PROCESS_H_
#define TRIMTAB_TEST_BENCH_PROCESS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "trimtab/base/subprocess.h"

namespace trimtab::bench {

// Returns the time of the monotonic clock, in seconds.
double GetMonotonicSeconds();

// A child process whose resource usage is measured externally. The destructor kills it. Each wait
// fails if the process exits first, or five minutes after the process started.
class Process {
 public:
  static absl::StatusOr<Process> Start(Command command, const Cancellation& cancellation);

  absl::Status WaitUntil(absl::FunctionRef<bool()> condition,
                         absl::Duration poll_interval = absl::Milliseconds(2));
  absl::Status WaitForOutput(std::string_view text);
  // Waits for the output line "`name` NUMBER", and returns the number.
  absl::StatusOr<double> WaitForMeasurement(std::string_view name);
  absl::Status WaitForSuccess(absl::Duration poll_interval = absl::Microseconds(500));
  // Waits until the process uses less than 1% of a core for 250 ms.
  absl::Status WaitUntilCpuIdle();

  // Returns whether standard output contains `text`. A leading "\n" also matches the first line.
  bool HasOutput(std::string_view text) const;
  double elapsed_seconds() const { return GetMonotonicSeconds() - start_seconds_; }
  double cpu_seconds() const;  // User and system time of all threads.
  double resident_megabytes() const { return ReadMemoryMegabytes("VmRSS:"); }
  double private_megabytes() const { return ReadMemoryMegabytes("RssAnon:"); }  // Anonymous RSS.
  double peak_megabytes() const { return ReadMemoryMegabytes("VmHWM:"); }
  absl::Status ResetPeakMemory() const;

 private:
  Process() = default;
  // Returns the value after `label` in /proc/PID/status, or NaN if it is absent.
  double ReadMemoryMegabytes(std::string_view label) const;

  std::string name_;
  Cancellation deadline_;
  double start_seconds_ = GetMonotonicSeconds();
  std::unique_ptr<Subprocess> process_;
};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_PROCESS_H_
