// Structured logs, through glog.
//
//   LogInfo("resized the volume", {{"from", old_size}, {"to", new_size}});
//
// Inside a sync, each line also carries the processor, the key and the sync's id. A message is
// always one line, whatever text it holds.

#ifndef TRIMTAB_BASE_LOG_H_
#define TRIMTAB_BASE_LOG_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace trimtab {

enum class Severity : uint8_t { kDebug, kInfo, kWarning, kError };

// A key-value pair of a structured log line.
struct LogField {
  std::string_view name;
  std::string_view value;
};

using LogFields = std::initializer_list<LogField>;

// The source location of a log statement.
struct LogSite {
  const char* file;
  int line;

  // As a default argument, returns the location of the function call.
  static LogSite GetCallSite(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

void Log(Severity severity, std::string_view message, LogFields fields = {},
         LogSite site = LogSite::GetCallSite());

inline void LogDebug(std::string_view message, LogFields fields = {},
                     LogSite site = LogSite::GetCallSite()) {
  Log(Severity::kDebug, message, fields, site);
}
inline void LogInfo(std::string_view message, LogFields fields = {},
                    LogSite site = LogSite::GetCallSite()) {
  Log(Severity::kInfo, message, fields, site);
}
inline void LogWarning(std::string_view message, LogFields fields = {},
                       LogSite site = LogSite::GetCallSite()) {
  Log(Severity::kWarning, message, fields, site);
}
inline void LogError(std::string_view message, LogFields fields = {},
                     LogSite site = LogSite::GetCallSite()) {
  Log(Severity::kError, message, fields, site);
}

// Adds `fields` to this thread's log lines until it is destroyed. `fields` must outlive the scope.
class LogScope {
 public:
  using Redactor = std::function<std::string(std::string_view text)>;

  // If set, `redactor` rewrites the message and the field values of each call to Log.
  explicit LogScope(std::span<const LogField> fields, Redactor redactor = nullptr);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

  // Returns this thread's innermost scope, or null. Async-signal-safe.
  static const LogScope* GetCurrent();

  std::span<const LogField> fields() const { return fields_; }
  const Redactor& redactor() const { return redactor_; }
  const LogScope* outer() const { return outer_; }

 private:
  std::span<const LogField> fields_;
  Redactor redactor_;
  const LogScope* outer_;
};

enum class LogFormat : uint8_t { kText, kJson };

// Sends glog's lines to standard error through a 1 MiB buffer, so that logging never blocks: lines
// that don't fit are dropped and counted. Also turns off Abseil's costly lock-order reports. Call
// it only from main(). A program that configures glog itself gets debug lines at verbosity 1.
void InitLogging(LogFormat format = LogFormat::kText, Severity min_severity = Severity::kInfo);

// Waits until the buffered lines are written, unless standard error is blocked for a second. It
// also runs at exit. Async-signal-safe.
void FlushLog();

uint64_t GetDroppedLogLineCount();

}  // namespace trimtab

#endif  // TRIMTAB_BASE_LOG_H_
