// Converts proxied bodies to CloudEvents. Use these types only on the proxy's I/O thread.

#ifndef TRIMTAB_PROXY_PAYLOAD_LOG_H_
#define TRIMTAB_PROXY_PAYLOAD_LOG_H_

#include <optional>
#include <set>
#include <string_view>

#include "message_reader.h"
#include "trimtab/proxy/proxy.h"

namespace trimtab::proxy_internal {

class BodyCapture;

// State shared by all transactions.
struct PayloadLog {
  static absl::StatusOr<PayloadLog> Create(Dispatcher* sink, PayloadLogOptions options,
                                           const Metrics& metrics);

  Dispatcher* sink;
  PayloadLogOptions options;
  CloudEvent event_template;
  Counter truncated_event_counter;
  size_t in_flight_bytes = 0;
  // The captures that count toward `in_flight_bytes`, ordered by expected body size.
  std::set<std::pair<uint64_t, BodyCapture*>> captures_by_size{};
};

// Accumulates one streamed body into an event. The charged bytes of a capture are the part of its
// capacity that counts toward PayloadLogOptions::max_in_flight_bytes.
class BodyCapture {
 public:
  // AppendData and Publish do nothing before Begin and after Publish.
  explicit BodyCapture(PayloadLog& log) : log_(log) {}
  BodyCapture(const BodyCapture&) = delete;
  ~BodyCapture() { Publish(); }

  void Begin(CloudEvent event, const MessageHead& head);
  void AppendData(std::string_view data, bool is_last);
  void Publish();

 private:
  size_t GetAvailableBytes() const;
  void GrowCapacity(size_t required_bytes, bool is_last);
  void SetCapacity(size_t bytes);  // Drops the data beyond `bytes`.
  void SetChargedBytes(size_t bytes);
  void DecodeData();

  PayloadLog& log_;
  std::optional<CloudEvent> event_;
  std::string content_codings_;
  uint64_t declared_bytes_ = 0;  // Content-Length, or 0 if there is none.
  uint64_t expected_bytes_ = 0;  // The key in PayloadLog::captures_by_size.
  size_t capacity_bytes_ = 0;
  size_t charged_bytes_ = 0;  // This capture's part of PayloadLog::in_flight_bytes.
  bool is_truncated_ = false;
  bool is_complete_ = false;
};

// Publishes the events for a request and its response, in that order, at the latest on destruction.
class TransactionLogger {
 public:
  TransactionLogger(PayloadLog& log, const MessageHead& request);

  void AddToRequest(std::string_view data, bool is_last);
  void BeginResponse(const MessageHead& response);
  // Like BeginResponse, for a response that the proxy generates.
  void BeginLocalResponse(int status, std::string_view content_type);
  void AddToResponse(std::string_view data, bool is_last) { response_.AppendData(data, is_last); }

 private:
  const bool should_log_all_statuses_;
  std::optional<CloudEvent> response_event_;
  BodyCapture response_;
  BodyCapture request_;  // Declared last, so that its destructor publishes first.
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_PAYLOAD_LOG_H_
