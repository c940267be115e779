#ifndef TRIMTAB_CLIENT_TRANSPORT_CURL_TRANSFER_H_
#define TRIMTAB_CLIENT_TRANSPORT_CURL_TRANSFER_H_

#include <array>
#include <memory>
#include <optional>

#include "transport/curl_endpoint.h"
#include "trimtab/client/inflater.h"
#include "trimtab/client/transport.h"

namespace trimtab::client_internal {

// A libcurl easy handle that runs one request at a time. The caller drives the multi handle.
class CurlTransfer {
 public:
  CurlTransfer(Endpoint& endpoint, CURLM* multi, absl::Duration idle_connection_timeout);
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;
  ~CurlTransfer();

  // Adds the request to the multi handle. `request` and `sink` must stay valid until End or Abort.
  absl::Status Begin(const HttpRequest& request, const Cancellation& cancellation,
                     ResponseSink& sink);

  // Completes the request with libcurl's result `code`, and returns the request's status.
  absl::Status End(CURLcode code);
  // Closes the connection, and returns `reason` annotated with the server's address.
  absl::Status Abort(const absl::Status& reason);

  // Discards the rest of the response. This is the only method that a sink may call.
  void DetachSink() { sink_ = nullptr; }

  CURL* easy() const { return easy_; }
  absl::Time last_activity_time() const { return last_activity_time_; }

 private:
  static size_t OnHeader(char* data, size_t /*item_size*/, size_t size, CurlTransfer* self);
  static size_t OnBody(char* data, size_t /*item_size*/, size_t size, CurlTransfer* self);
  static int OnConnected(CurlTransfer* self, char* /*remote_ip*/, char* /*local_ip*/,
                         int /*remote_port*/, int /*local_port*/);

  void ParseHeaderLine(std::string_view line);
  absl::Status RemoveFromMulti(const absl::Status& status);

  Endpoint& endpoint_;
  CURLM* const multi_;
  CURL* const easy_;
  std::array<char, CURL_ERROR_SIZE> error_buffer_{};
  std::shared_ptr<const CredentialSnapshot> snapshot_;

  // State of the current request.
  CurlList request_headers_;
  const HttpRequest* request_ = nullptr;
  ResponseSink* sink_ = nullptr;
  HttpResponseHeaders response_headers_;
  std::optional<Inflater> inflater_;
  // The error with which the sink or the request's `pre_send_check` aborted the request.
  absl::Status sink_status_;
  absl::Time last_activity_time_;
  bool is_write_ = false;
  bool is_request_sent_ = false;
};

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_CURL_TRANSFER_H_
