#include "trimtab/base/log.h"

#include <glog/logging.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <list>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "log_writer.h"
#include "trimtab/api/json_string.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

// The size limit of a message or a field value. glog truncates a line at 30,000 bytes, which would
// produce invalid JSON, and escaping expands one byte to at most six.
constexpr size_t kMaxTextBytes = 4000;

thread_local const LogScope* innermost_scope = nullptr;
std::atomic<LogFormat> log_format = LogFormat::kText;

google::LogSeverity ToGlogSeverity(Severity severity) {
  if (severity == Severity::kError) return google::GLOG_ERROR;
  return severity == Severity::kWarning ? google::GLOG_WARNING : google::GLOG_INFO;
}

std::string FormatTextLine(std::string_view message, const std::vector<LogField>& fields) {
  std::string line =
      absl::StrReplaceAll(absl::Utf8SafeCEscape(SanitizeUtf8(message, kMaxTextBytes)),
                          {{"\\\"", "\""}, {"\\'", "'"}, {"\\\\", "\\"}});
  for (const auto& [name, value] : fields) {
    std::string quoted_value;
    internal::AppendQuoted(SanitizeUtf8(value, kMaxTextBytes), quoted_value);
    const bool should_omit_quotes = quoted_value.size() == value.size() + 2 && !value.contains(' ');
    line += StrCat(" ", name, "=", should_omit_quotes ? value : quoted_value);
  }
  return line;
}

std::string FormatJsonLine(Severity severity, std::string_view message,
                           const std::vector<LogField>& fields) {
  constexpr std::array<const char*, 4> kLevels = {"debug", "info", "warning", "error"};
  std::map<std::string_view, std::string> members;
  for (const auto& [name, value] : fields) members[name] = SanitizeUtf8(value, kMaxTextBytes);
  members["ts"] = absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
  members["level"] = kLevels[std::to_underlying(severity)];
  members["msg"] = SanitizeUtf8(message, kMaxTextBytes);
  std::string line = "{";
  for (const auto& [name, value] : members) {
    internal::AppendQuoted(name, line);
    line += ':';
    internal::AppendQuoted(value, line);
    line += ',';
  }
  line.back() = '}';
  return line;
}

// InitLogging creates the writer, which is never destroyed.
std::atomic<base_internal::LogWriter*> log_writer = nullptr;

// Receives every glog line, including those of a plugin's own LOG statements.
class WriterSink final : public google::LogSink {
 public:
  using google::LogSink::send;
  void send(google::LogSeverity severity, const char* /*path*/, const char* file, int line,
            const google::LogMessageTime& time, const char* text, size_t size) override {
    if (severity == google::GLOG_FATAL) return FlushLog();  // glog writes that line itself.
    log_writer.load()->Write((FLAGS_log_prefix ? ToString(severity, file, line, time, text, size)
                                               : std::string(text, size)) +
                             "\n");
  }
};

}  // namespace

void FlushLog() {
  if (const base_internal::LogWriter* writer = log_writer) writer->Flush();
}

uint64_t GetDroppedLogLineCount() {
  const base_internal::LogWriter* writer = log_writer;
  return writer != nullptr ? writer->dropped_line_count() : 0;
}

void Log(Severity severity, std::string_view message, LogFields fields, LogSite site) {
  if (severity == Severity::kDebug && FLAGS_v < 1) return;
  std::vector<LogField> all_fields(fields);
  std::list<std::string> redacted_texts;
  for (const LogScope* scope = innermost_scope; scope != nullptr; scope = scope->outer()) {
    if (const LogScope::Redactor& redact = scope->redactor()) {
      message = redacted_texts.emplace_back(redact(message));
      for (LogField& field : all_fields)
        field.value = redacted_texts.emplace_back(redact(field.value));
    }
    all_fields.insert(all_fields.end(), scope->fields().begin(), scope->fields().end());
  }
  google::LogMessage(site.file, site.line, ToGlogSeverity(severity)).stream()
      << (log_format == LogFormat::kJson ? FormatJsonLine(severity, message, all_fields)
                                         : FormatTextLine(message, all_fields));
}

LogScope::LogScope(std::span<const LogField> fields, Redactor redactor)
    : fields_(fields),
      redactor_(std::move(redactor)),
      outer_(std::exchange(innermost_scope, this)) {}

LogScope::~LogScope() { innermost_scope = outer_; }

const LogScope* LogScope::GetCurrent() { return innermost_scope; }

void InitLogging(LogFormat format, Severity min_severity) {
  // Debian's Abseil is a debug build, which by default tracks the order of every lock and aborts on
  // a cycle.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  log_format = format;
  FLAGS_logtostderr = FLAGS_alsologtostderr = false;
  FLAGS_stderrthreshold = google::GLOG_FATAL;
  FLAGS_log_prefix = format == LogFormat::kText;
  FLAGS_minloglevel = ToGlogSeverity(min_severity);
  FLAGS_v = min_severity == Severity::kDebug ? 1 : 0;
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging("trimtab");
  if (log_writer != nullptr) return;
  for (int severity = 0; severity < google::NUM_SEVERITIES; ++severity)
    google::SetLogDestination(severity, "");  // Disables glog's log files.
  log_writer = new base_internal::LogWriter;
  google::AddLogSink(new WriterSink);
  std::ignore = std::atexit(FlushLog);
}

}  // namespace trimtab
