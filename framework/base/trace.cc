#include "trimtab/base/trace.h"

#include <sys/random.h>

#include <span>
#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/time/clock.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

void FillWithRandomBytes(std::span<uint8_t> id) { std::ignore = getentropy(id.data(), id.size()); }

std::string FormatId(std::span<const uint8_t> id) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(id.data()), id.size()});
}

}  // namespace

std::string MakeChangeId(std::string_view uid, std::string_view resource_version) {
  return StrCat(uid, "/", resource_version);
}

Span::Span(std::shared_ptr<Tracer> tracer, const SpanContext& parent, std::string_view name,
           SpanData::Kind kind)
    : tracer_(std::move(tracer)) {
  if (tracer_ == nullptr) return;
  data_ = std::make_unique<SpanData>(SpanData{.name = std::string(name),
                                              .kind = kind,
                                              .context = parent,
                                              .parent = parent,
                                              .start_time = absl::Now()});
  SpanContext& context = data_->context;
  FillWithRandomBytes(context.span_id);
  if (parent.is_valid()) return;
  FillWithRandomBytes(context.trace_id);
  context.is_sampled = tracer_->ShouldSample(context);
}

Span& Span::operator=(Span&& other) noexcept {
  const Span replaced_span(std::move(*this));
  tracer_ = std::move(other.tracer_);
  data_ = std::move(other.data_);
  return *this;
}

Span::~Span() {
  if (data() == nullptr) return;
  data_->end_time = absl::Now();
  tracer_->Export(std::move(*data_));
}

std::string Span::GetTraceId() const {
  return data_ != nullptr ? FormatId(data_->context.trace_id) : "";
}

std::string Span::GetTraceParentHeader() const {
  if (data_ == nullptr) return "";
  return StrCat("00-", GetTraceId(), "-", FormatId(data_->context.span_id),
                data_->context.is_sampled ? "-01" : "-00");
}

void Span::SetAttribute(std::string_view name, std::string_view value) {
  if (data() != nullptr) data_->attributes.emplace_back(name, std::string(value));
}

void Span::SetAttribute(std::string_view name, int64_t value) {
  if (data() != nullptr) data_->attributes.emplace_back(name, value);
}

void Span::SetStatus(const absl::Status& status) {
  if (data() != nullptr) data_->status = status;
}

}  // namespace trimtab
