#include "transport/curl_transfer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/clock.h"
#include "trimtab/client/errors.h"

namespace trimtab::client_internal {
namespace {

// Appends to `warnings` each text with code 299 in a Warning header, such as: 299 - "unknown field
// \"x\"".
void AddWarnings(std::string_view header, std::vector<std::string>& warnings) {
  for (size_t index = header.find('"'); index != std::string_view::npos; index = header.find('"')) {
    const bool has_code_299 = header.substr(header.find_first_not_of(", ")).starts_with("299 ");
    std::string text;
    for (++index; index < header.size() && header[index] != '"'; ++index) {
      if (header[index] == '\\' && index + 1 < header.size()) ++index;
      text += header[index];
    }
    if (has_code_299) warnings.push_back(std::move(text));
    header.remove_prefix(std::min(index + 1, header.size()));
  }
}

}  // namespace

CurlTransfer::CurlTransfer(Endpoint& endpoint, CURLM* multi, absl::Duration idle_connection_timeout)
    : endpoint_(endpoint), multi_(multi), easy_(curl_easy_init()) {
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, error_buffer_.data());
  curl_easy_setopt(easy_, CURLOPT_MAXAGE_CONN, absl::ToInt64Seconds(idle_connection_timeout));
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(easy_, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(easy_, CURLOPT_PREREQFUNCTION, OnConnected);
  curl_easy_setopt(easy_, CURLOPT_PREREQDATA, this);
}

CurlTransfer::~CurlTransfer() {
  curl_multi_remove_handle(multi_, easy_);
  curl_easy_cleanup(easy_);
}

absl::Status CurlTransfer::Begin(const HttpRequest& request, const Cancellation& cancellation,
                                 ResponseSink& sink) {
  TRIMTAB_ASSIGN_OR_RETURN(std::shared_ptr<const CredentialSnapshot> snapshot,
                           endpoint_.credentials().Get(cancellation));
  if (snapshot != snapshot_) endpoint_.Configure(easy_, *snapshot);
  snapshot_ = std::move(snapshot);

  std::vector<std::string> headers = request.headers;
  endpoint_.AddHeaders(*snapshot_, headers);
  request_headers_.reset();
  for (const std::string& header : headers) {
    if (std::ranges::any_of(header, absl::ascii_iscntrl)) {
      return absl::InvalidArgumentError(
          StrCat("the ", header.substr(0, header.find(':')), " header holds a control character"));
    }
    request_headers_.reset(curl_slist_append(request_headers_.release(), header.c_str()));
  }
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, request_headers_.get());
  curl_easy_setopt(easy_, CURLOPT_URL, StrCat(endpoint_.url(), request.target).c_str());
  curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.is_write()) {
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, request.body.data());
  } else {
    curl_easy_setopt(easy_, CURLOPT_HTTPGET, 1L);
  }

  request_ = &request;
  sink_ = &sink;
  response_headers_ = {};
  sink_status_ = absl::OkStatus();
  last_activity_time_ = Clock::Real().Now();
  is_write_ = request.is_write();
  is_request_sent_ = false;
  curl_multi_add_handle(multi_, easy_);
  return absl::OkStatus();
}

absl::Status CurlTransfer::End(CURLcode code) {
  // libcurl reports success if the connection closes in the middle of the response headers.
  if (code == CURLE_OK && response_headers_.status == 0) code = CURLE_GOT_NOTHING;
  // Reload the credentials after a 401, and also after a failure without a response, which may be a
  // TLS handshake with a certificate that has since been rotated.
  if (response_headers_.status == 401 || (code != CURLE_OK && response_headers_.status == 0)) {
    endpoint_.credentials().Invalidate(snapshot_.get(),
                                       /*should_rerun_plugin=*/response_headers_.status == 401);
  }
  return RemoveFromMulti(code == CURLE_OK || !sink_status_.ok()
                             ? sink_status_
                             : endpoint_.ConvertError(code, error_buffer_.data()));
}

absl::Status CurlTransfer::Abort(const absl::Status& reason) {
  return RemoveFromMulti(Annotate(reason, StrCat("waiting for ", endpoint_.server())));
}

absl::Status CurlTransfer::RemoveFromMulti(const absl::Status& status) {
  curl_multi_remove_handle(multi_, easy_);
  inflater_.reset();
  return is_write_ && is_request_sent_ ? MarkOutcomeUnknown(status) : status;
}

// If a reused connection closes before any response, libcurl resends the request automatically. The
// server may have processed the first attempt, so this callback aborts the resending of a write.
int CurlTransfer::OnConnected(CurlTransfer* self, char* /*remote_ip*/, char* /*local_ip*/,
                              int /*remote_port*/, int /*local_port*/) {
  if (self->is_request_sent_ && self->is_write_) return CURL_PREREQFUNC_ABORT;
  if (self->request_->pre_send_check) self->sink_status_ = self->request_->pre_send_check();
  self->is_request_sent_ = self->sink_status_.ok();
  return self->is_request_sent_ ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

size_t CurlTransfer::OnHeader(char* data, size_t /*item_size*/, size_t size, CurlTransfer* self) {
  if (self->sink_ == nullptr) return 0;
  self->ParseHeaderLine(ToStdStringView(absl::StripAsciiWhitespace({data, size})));
  return size;
}

void CurlTransfer::ParseHeaderLine(std::string_view line) {
  if (line.empty()) {
    long status = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200 || response_headers_.status != 0)
      return;  // Ignores a 1xx response or trailers.
    response_headers_.status = static_cast<int>(status);
    last_activity_time_ = Clock::Real().Now();
    return sink_->OnHeaders(response_headers_);
  }
  const size_t colon = line.find(':');
  const absl::string_view name = ToAbslStringView(line.substr(0, colon));
  const absl::string_view value =
      absl::StripAsciiWhitespace(ToAbslStringView(line.substr(colon + 1)));
  if (absl::EqualsIgnoreCase(name, "content-type")) {
    response_headers_.content_type = ToStdStringView(value);
  } else if (absl::EqualsIgnoreCase(name, "content-encoding") && value == "gzip") {
    inflater_.emplace();
  } else if (absl::EqualsIgnoreCase(name, "retry-after")) {
    if (!absl::SimpleAtoi(value, &response_headers_.retry_after_seconds))
      response_headers_.retry_after_seconds = 0;
  } else if (absl::EqualsIgnoreCase(name, "warning")) {
    AddWarnings(ToStdStringView(value), response_headers_.warnings);
  }
}

size_t CurlTransfer::OnBody(char* data, size_t /*item_size*/, size_t size, CurlTransfer* self) {
  const auto deliver = [self](std::string_view chunk) {
    return self->sink_ != nullptr ? self->sink_->OnData(chunk) : absl::CancelledError();
  };
  try {
    self->sink_status_ =
        self->inflater_ ? self->inflater_->Feed({data, size}, deliver) : deliver({data, size});
  } catch (const std::exception& error) {  // Exceptions must not unwind through libcurl.
    self->sink_status_ = absl::InternalError(StrCat("a callback threw: ", error.what()));
  }
  self->last_activity_time_ = Clock::Real().Now();
  return self->sink_status_.ok() ? size : 0;
}

}  // namespace trimtab::client_internal
