// Timing and output helpers for the C++ implementations.

#ifndef TRIMTAB_TEST_BENCH_PROGRAMS_MEASUREMENT_H_
#define TRIMTAB_TEST_BENCH_PROGRAMS_MEASUREMENT_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <vector>

namespace trimtab::bench {

inline int64_t GetClockNanos(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline void PrintMeasurement(const char* name, double value) {
  std::printf("%s %f\n", name, value);
  std::fflush(stdout);
}

// Runs `call` `count` times, and prints its mean duration on `clock` in microseconds. Returns false
// if a call fails.
bool MeasureCalls(const char* name, clockid_t clock, int count, const auto& call) {
  const int64_t start_nanos = GetClockNanos(clock);
  for (int i = 0; i < count; ++i) {
    if (!call(i)) return false;
  }
  PrintMeasurement(name, static_cast<double>(GetClockNanos(clock) - start_nanos) / 1e3 / count);
  return true;
}

// Measures the CPU time of `get` and `apply`. The first call of each opens the connection, and is
// not measured.
bool MeasureGetAndApply(int count, const auto& get, const auto& apply) {
  return get(0) && apply(-1) && MeasureCalls("get", CLOCK_PROCESS_CPUTIME_ID, count, get) &&
         MeasureCalls("apply", CLOCK_PROCESS_CPUTIME_ID, count, apply);
}

// Counts syncs, and measures the latency of objects whose sent-at annotation is later than this
// recorder's construction. Thread-safe.
class SyncRecorder {
 public:
  SyncRecorder(int object_count, size_t update_count)
      : object_count_(object_count), update_count_(update_count) {}

  // `sent_at` is the annotation's value, or null if the object has none.
  void RecordSync(const char* sent_at) {
    if (++sync_count_ == object_count_) PrintMeasurement("synced", object_count_);
    const int64_t sent_nanos = sent_at != nullptr ? std::strtoll(sent_at, nullptr, 10) : 0;
    if (sent_nanos < start_nanos_) return;
    const int64_t latency_nanos = GetClockNanos(CLOCK_REALTIME) - sent_nanos;
    const std::lock_guard lock(mutex_);
    latencies_nanos_.push_back(latency_nanos);
    if (latencies_nanos_.size() != update_count_) return;
    std::ranges::sort(latencies_nanos_);
    PrintMeasurement("p99", static_cast<double>(latencies_nanos_[update_count_ * 99 / 100]) / 1e6);
  }

 private:
  const int object_count_;
  const size_t update_count_;
  const int64_t start_nanos_ = GetClockNanos(CLOCK_REALTIME);
  std::atomic<int> sync_count_ = 0;
  std::mutex mutex_;
  std::vector<int64_t> latencies_nanos_;
};

}  // namespace trimtab::bench

#endif  // TRIMTAB_TEST_BENCH_PROGRAMS_MEASUREMENT_H_
