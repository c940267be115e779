#include "log_writer.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <thread>

#include "trimtab/api/text.h"
#include "trimtab/base/log.h"

namespace trimtab::base_internal {

void LogWriter::Write(std::string_view line) {
  const absl::MutexLock lock(&mutex_);
  if (buffer_.size() + line.size() > kMaxBufferBytes) {
    ++dropped_line_count_;
    return;
  }
  buffer_ += line;
  if (accepted_bytes_.fetch_add(line.size()) == 0) StartThread();
}

// Starts the writer thread with all signals blocked, so that it receives neither SIGTERM nor
// SIGPIPE.
void LogWriter::StartThread() {
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
  std::thread([this] { RunWriteLoop(); }).detach();
  pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}

void LogWriter::Flush() const {
  constexpr int kMaxIdleMilliseconds = 1000;
  const uint64_t target_bytes = accepted_bytes_;
  uint64_t previous_bytes = completed_bytes_;
  for (int idle_milliseconds = 0;
       previous_bytes < target_bytes && idle_milliseconds < kMaxIdleMilliseconds;) {
    poll(nullptr, 0, 1);
    const uint64_t bytes = completed_bytes_;
    idle_milliseconds = std::exchange(previous_bytes, bytes) == bytes ? idle_milliseconds + 1 : 0;
  }
}

void LogWriter::RunWriteLoop() {
  uint64_t reported_drop_count = 0;
  while (true) {
    std::string lines;
    {
      const absl::MutexLock lock(&mutex_, absl::Condition(this, &LogWriter::HasLines));
      lines.swap(buffer_);
    }
    if (!WriteToStandardError(lines)) continue;
    if (const uint64_t drop_count = dropped_line_count_; drop_count > reported_drop_count) {
      LogWarning("dropped log lines that standard error did not accept",
                 {{"count", StrCat(drop_count - std::exchange(reported_drop_count, drop_count))}});
    }
  }
}

// Each write() call passes whole lines, and at most PIPE_BUF bytes unless one line is longer. Such
// a write is atomic, so that the lines of processes that share a pipe don't interleave.
bool LogWriter::WriteToStandardError(std::string_view lines) {
  while (!lines.empty()) {
    const size_t line_end = lines.rfind('\n', PIPE_BUF - 1);
    const ssize_t written_bytes =
        write(STDERR_FILENO, lines.data(),
              (line_end != std::string_view::npos ? line_end : lines.find('\n')) + 1);
    if (written_bytes >= 0) {
      lines.remove_prefix(written_bytes);
      completed_bytes_ += written_bytes;
    } else if (pollfd output{STDERR_FILENO, POLLOUT, 0}; errno == EAGAIN) {
      poll(&output, 1, -1);
    } else if (errno != EINTR) {
      dropped_line_count_ += std::ranges::count(lines, '\n');
      completed_bytes_ += lines.size();
      return false;
    }
  }
  return true;
}

}  // namespace trimtab::base_internal
