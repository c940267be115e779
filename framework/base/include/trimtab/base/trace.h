// Spans of distributed traces. StartOtlpTracer (trimtab/diagnostics/otlp.h) makes a tracer.
//
//   Span span = ctx.client().StartSpan("backup");
//   span.SetAttribute("backup.kind", "full");
//   span.SetStatus(RunBackup(span.GetTraceParentHeader()));
//
// Without a tracer, a span does nothing.

#ifndef TRIMTAB_BASE_TRACE_H_
#define TRIMTAB_BASE_TRACE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace trimtab {

// The identity of a span, as in W3C Trace Context.
struct SpanContext {
  bool is_valid() const { return span_id != decltype(span_id){}; }

  std::array<uint8_t, 16> trace_id{};
  std::array<uint8_t, 8> span_id{};
  bool is_sampled = false;
};

using SpanAttributes = std::vector<std::pair<std::string, std::variant<std::string, int64_t>>>;

// Returns a change ID, which identifies one version of an object. The writer and the watchers of
// that version compute the same ID, which links a write's span to the syncs that it triggers. Pass
// an empty `resource_version` for the object's deletion.
std::string MakeChangeId(std::string_view uid, std::string_view resource_version);

// The recorded content of a span, which a Tracer exports.
struct SpanData {
  enum class Kind : uint8_t { kInternal, kClient };

  // A change that caused the span. The tracer links the span to the write that made the change.
  struct Trigger {
    std::string change_id{};
    bool is_from_trimtab = false;  // If true, another process may have exported the write's span.
    absl::Time time{};
    SpanAttributes attributes{};
  };

  std::string name{};
  Kind kind = Kind::kInternal;
  SpanContext context{};
  SpanContext parent{};
  absl::Time start_time{};
  absl::Time end_time{};
  SpanAttributes attributes{};
  absl::Status status{};
  std::vector<Trigger> triggers{};
  std::string change_id{};  // Identifies the change that this span's write made.
};

// Samples traces and exports their spans. Thread-safe.
class Tracer {
 public:
  virtual ~Tracer() = default;

  // Returns whether to export the whole trace. It is called when the `root` span starts.
  virtual bool ShouldSample(const SpanContext& root) const = 0;

  // Receives each sampled span as it ends. Must not block.
  virtual void Export(SpanData span) = 0;
};

// A timed operation in a trace, which ends when the Span is destroyed. Not thread-safe.
class Span {
 public:
  Span() = default;
  // Starts a new trace if `parent` is not valid. `tracer` may be null.
  Span(std::shared_ptr<Tracer> tracer, const SpanContext& parent, std::string_view name,
       SpanData::Kind kind = SpanData::Kind::kInternal);
  Span(Span&&) = default;
  Span& operator=(Span&& other) noexcept;
  ~Span();

  // Returns null unless the span will be exported.
  SpanData* data() { return data_ != nullptr && data_->context.is_sampled ? data_.get() : nullptr; }
  SpanContext context() const { return data_ != nullptr ? data_->context : SpanContext(); }

  // Returns the trace ID in hexadecimal, or "" without a tracer.
  std::string GetTraceId() const;
  // Returns the value of the W3C `traceparent` header, or "" without a tracer.
  std::string GetTraceParentHeader() const;

  void SetAttribute(std::string_view name, std::string_view value);
  void SetAttribute(std::string_view name, int64_t value);
  void SetStatus(const absl::Status& status);

 private:
  std::shared_ptr<Tracer> tracer_;
  std::unique_ptr<SpanData> data_;
};

}  // namespace trimtab

#endif  // TRIMTAB_BASE_TRACE_H_
