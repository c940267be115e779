#include "payload_log.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "content_coding.h"
#include "trimtab/api/json.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

constexpr char kRequestType[] = "org.kubeflow.serving.inference.request";
constexpr char kResponseType[] = "org.kubeflow.serving.inference.response";
constexpr char kOpaqueContentType[] = "application/octet-stream";
constexpr char kMetadataExtension[] = "metadata";
constexpr char kAnnotationsExtension[] = "annotations";

// The part of each body that does not count toward max_in_flight_bytes, so that large bodies cannot
// cause small ones to be truncated.
constexpr size_t kUnchargedBytes = size_t{16} << 10;

bool IsProbe(const proxy_internal::MessageHead& request) {
  // Any client can send these headers, so a request with a body never counts as a probe.
  return request.method == "GET" && !request.has_body &&
         (request.GetField("user-agent").starts_with("kube-probe/") ||
          !request.GetField("k-kubelet-probe").empty());
}

// Returns JSON that needs no percent-encoding, so a sink reads the same value whether or not it
// decodes headers.
std::string DumpHeaderSafeJson(const Json& json) {
  std::string text;
  for (const char16_t unit : boost::locale::conv::utf_to_utf<char16_t>(json.Dump())) {
    if (unit < 0x7f && unit != '%') {
      text += static_cast<char>(unit);
    } else {
      text += StrCat("\\u", absl::Hex(static_cast<uint16_t>(unit), absl::kZeroPad4));
    }
  }
  return text;
}

std::string FormatMetadataExtension(const proxy_internal::MessageHead& request,
                                    const std::vector<std::string>& names) {
  Json metadata = Json::Map();
  for (const proxy_internal::HeaderField& field : request.fields) {
    const auto name = std::ranges::find_if(
        names, [&](const auto& allowed_name) { return field.HasName(allowed_name); });
    if (name == names.end()) continue;
    metadata.Mutable(*name).MutableArray().emplace_back(
        SanitizeUtf8(field.value, field.value.size()));
  }
  return DumpHeaderSafeJson(metadata);
}

}  // namespace

DispatcherOptions PayloadSinkOptions(std::string url) {
  return {.url = std::move(url),
          .verbatim_extensions = {kMetadataExtension, kAnnotationsExtension},
          .send_time_extension = "recordedtime"};
}

namespace proxy_internal {

absl::StatusOr<PayloadLog> PayloadLog::Create(Dispatcher* sink, PayloadLogOptions options,
                                              const Metrics& metrics) {
  CloudEvent event_template{.type = kResponseType,
                            .source = options.source,
                            .extensions = {{"inferenceservicename", options.inference_service},
                                           {"namespace", options.namespace_},
                                           {"component", options.component},
                                           {"endpoint", options.endpoint},
                                           {kMetadataExtension, "{}"}}};
  if (!options.annotations.empty()) {
    event_template.extensions[kAnnotationsExtension] =
        DumpHeaderSafeJson(Json::Map(options.annotations.begin(), options.annotations.end()));
  }
  TRIMTAB_RETURN_IF_ERROR(Validate(event_template));
  return PayloadLog{
      sink, std::move(options), std::move(event_template),
      metrics.CounterOf("trimtab_proxy_truncated_events_total", "Events with a truncated body.")};
}

void BodyCapture::Begin(CloudEvent event, const MessageHead& head) {
  event_ = std::move(event);
  const std::string_view content_type = head.GetField("content-type");
  const bool is_printable =
      std::ranges::all_of(content_type, [](char c) { return absl::ascii_isprint(c); });
  event_->content_type = is_printable ? content_type : kOpaqueContentType;
  content_codings_ = GetContentCodings(head);
  declared_bytes_ = head.content_length.value_or(0);
}

size_t BodyCapture::GetAvailableBytes() const {
  return kUnchargedBytes + charged_bytes_ +
         (log_.options.max_in_flight_bytes - log_.in_flight_bytes);
}

void BodyCapture::SetCapacity(size_t bytes) {
  capacity_bytes_ = bytes;
  SetChargedBytes(bytes - std::min(bytes, kUnchargedBytes));
  // Growing a string in place may allocate twice the requested capacity.
  std::string resized_data;
  resized_data.reserve(bytes);
  event_->data.swap(resized_data.append(event_->data, 0, bytes));
}

void BodyCapture::SetChargedBytes(size_t bytes) {
  if (charged_bytes_ > 0) log_.captures_by_size.erase({expected_bytes_, this});
  expected_bytes_ = std::max<uint64_t>(declared_bytes_, capacity_bytes_);
  if (bytes > 0) log_.captures_by_size.emplace(expected_bytes_, this);
  log_.in_flight_bytes += bytes - std::exchange(charged_bytes_, bytes);
}

// Grows the capacity toward `required_bytes`; `is_last` means that no more data follows. Capacity
// is proportional to the bytes received, so a large Content-Length alone reserves no memory.
void BodyCapture::GrowCapacity(size_t required_bytes, bool is_last) {
  const size_t max_body_bytes = log_.options.max_body_bytes;
  // With a Content-Length, grow by a factor of 4 instead of 2. That saves copies, and the capacity
  // still cannot exceed the body's size.
  const size_t desired_bytes = std::min<uint64_t>(
      max_body_bytes, is_last ? required_bytes
                      : declared_bytes_ > 0
                          ? std::min<uint64_t>(declared_bytes_, 4 * required_bytes)
                          : 2 * required_bytes);
  while (GetAvailableBytes() < std::min(required_bytes, max_body_bytes) &&
         !log_.captures_by_size.empty()) {
    BodyCapture& largest_capture = *log_.captures_by_size.rbegin()->second;
    // Truncate the largest capture only if it is at least twice the size of this one. If bodies of
    // similar size truncated each other, none would be logged in full under overload.
    if (largest_capture.expected_bytes_ / 2 < std::max<uint64_t>(desired_bytes, declared_bytes_))
      break;
    largest_capture.is_truncated_ = true;
    largest_capture.SetCapacity(kUnchargedBytes);
  }
  const size_t bytes = std::min(desired_bytes, GetAvailableBytes());
  if (bytes > capacity_bytes_) SetCapacity(bytes);
}

void BodyCapture::AppendData(std::string_view data, bool is_last) {
  if (!event_) return;
  is_complete_ = is_last;
  if (is_truncated_) return;
  const size_t required_bytes = event_->data.size() + data.size();
  if (required_bytes > capacity_bytes_) GrowCapacity(required_bytes, is_last);
  is_truncated_ = required_bytes > capacity_bytes_;
  event_->data += data.substr(0, capacity_bytes_ - event_->data.size());
}

void BodyCapture::DecodeData() {
  std::optional<DecodedContent> decoded_content = DecodeContent(
      content_codings_, event_->data, is_truncated_ || !is_complete_, log_.options.max_body_bytes);
  if (decoded_content) {
    event_->data.swap(decoded_content->data);
    is_truncated_ = decoded_content->is_truncated;
    return;
  }
  // The Content-Type describes the decoded bytes, so it must not label the encoded ones.
  event_->extensions["contentencoding"] = SanitizeUtf8(content_codings_, content_codings_.size());
  std::string decoded_type = std::exchange(event_->content_type, kOpaqueContentType);
  if (!decoded_type.empty()) event_->extensions["decodedcontenttype"] = std::move(decoded_type);
}

void BodyCapture::Publish() {
  if (!event_) return;
  if (!content_codings_.empty() && !event_->data.empty()) DecodeData();
  if (is_truncated_ || !is_complete_) {
    event_->extensions["truncated"] = "true";
    log_.truncated_event_counter.Add();
  }
  SetChargedBytes(0);
  // The error can be ignored, because the dispatcher counts each event that it drops.
  log_.sink->Publish(*std::exchange(event_, std::nullopt)).IgnoreError();
}

TransactionLogger::TransactionLogger(PayloadLog& log, const MessageHead& request)
    : should_log_all_statuses_(log.options.all_statuses), response_(log), request_(log) {
  if (log.sink == nullptr || IsProbe(request)) return;
  CloudEvent event = log.event_template;
  const std::string_view id = request.GetField("ce-id");
  event.id = id.empty() ? NewEventId() : DecodeAttributeHeader(id);
  if (!log.options.metadata_headers.empty()) {
    event.extensions[kMetadataExtension] =
        FormatMetadataExtension(request, log.options.metadata_headers);
  }
  if (log.options.responses) response_event_ = event;
  if (!log.options.requests) return;
  event.type = kRequestType;
  event.time = absl::Now();  // A response event gets its time when it is published.
  request_.Begin(std::move(event), request);
}

void TransactionLogger::AddToRequest(std::string_view data, bool is_last) {
  request_.AppendData(data, is_last);
  if (is_last) request_.Publish();
}

void TransactionLogger::BeginResponse(const MessageHead& response) {
  if (!response_event_ || (!should_log_all_statuses_ && response.status != 200)) return;
  response_event_->extensions["statuscode"] = StrCat(response.status);
  response_.Begin(*std::exchange(response_event_, std::nullopt), response);
}

void TransactionLogger::BeginLocalResponse(int status, std::string_view content_type) {
  MessageHead response;
  response.status = status;
  response.fields.push_back({"Content-Type", std::string(content_type)});
  BeginResponse(response);
}

}  // namespace proxy_internal
}  // namespace trimtab
