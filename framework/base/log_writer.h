#ifndef TRIMTAB_BASE_LOG_WRITER_H_
#define TRIMTAB_BASE_LOG_WRITER_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"

namespace trimtab::base_internal {

// Writes lines to standard error on its own thread, so that a full pipe blocks no caller. The
// thread never ends, so the writer must not be destroyed. Thread-safe.
class LogWriter {
 public:
  static constexpr size_t kMaxBufferBytes = size_t{1} << 20;

  // Drops and counts `line` if the buffer is full. `line` must end with a newline.
  void Write(std::string_view line);

  // Waits until the lines written so far are output, or until standard error has accepted nothing
  // for a second. Async-signal-safe.
  void Flush() const;

  uint64_t dropped_line_count() const { return dropped_line_count_; }

 private:
  void StartThread();
  [[noreturn]] void RunWriteLoop();
  // Returns false if a write error caused any of `lines` to be dropped.
  bool WriteToStandardError(std::string_view lines);
  bool HasLines() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !buffer_.empty(); }

  std::atomic<uint64_t> accepted_bytes_ = 0;   // The total that Write has buffered.
  std::atomic<uint64_t> completed_bytes_ = 0;  // The part of that total that was output or dropped.
  std::atomic<uint64_t> dropped_line_count_ = 0;
  absl::Mutex mutex_;
  std::string buffer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace trimtab::base_internal

#endif  // TRIMTAB_BASE_LOG_WRITER_H_
