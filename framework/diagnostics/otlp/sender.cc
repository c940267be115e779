#include "sender.h"

#include <zlib.h>

#include <algorithm>

#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/backoff.h"
#include "trimtab/runtime/version.h"

namespace trimtab::diagnostics_internal {
namespace {

std::string CompressWithGzip(std::string input) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;  // zlib's default.
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
               Z_DEFAULT_STRATEGY);
  std::string output(deflateBound(&stream, input.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(input.data());
  stream.avail_in = input.size();
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = output.size();
  deflate(&stream, Z_FINISH);
  output.resize(stream.total_out);
  deflateEnd(&stream);
  return output;
}

size_t DiscardResponseBody(char* /*data*/, size_t size, size_t count, void* /*context*/) {
  return size * count;
}

int AbortIfCancelled(void* cancellation, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const Cancellation*>(cancellation)->cancelled() ? 1 : 0;
}

}  // namespace

OtlpSender::OtlpSender(const OtlpOptions& options) : use_gzip_(options.use_gzip) {
  std::map<std::string, std::string> headers = options.headers;
  headers["Content-Type"] = "application/x-protobuf";
  headers["Expect"] = "";  // Disables libcurl's 100-continue.
  if (use_gzip_) headers["Content-Encoding"] = "gzip";
  for (const auto& [name, value] : headers)
    headers_.reset(curl_slist_append(headers_.release(), StrCat(name, ": ", value).c_str()));
  CURL* handle = handle_.get();
  curl_easy_setopt(handle, CURLOPT_URL, options.url.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers_.get());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "trimtab/" TRIMTAB_VERSION);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, absl::ToInt64Milliseconds(options.request_timeout));
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, DiscardResponseBody);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, AbortIfCancelled);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  for (const auto& [option, path] : {std::pair(CURLOPT_CAINFO, &options.ca_file),
                                     {CURLOPT_SSLCERT, &options.client_certificate_file},
                                     {CURLOPT_SSLKEY, &options.client_key_file}}) {
    if (!path->empty()) curl_easy_setopt(handle, option, path->c_str());
  }
}

absl::Status OtlpSender::Send(std::string body, const Cancellation& cancellation) {
  constexpr int kMaxAttemptCount = 4;
  constexpr absl::Duration kMaxRetryDelay = absl::Seconds(30);
  if (use_gzip_) body = CompressWithGzip(std::move(body));
  for (int attempt = 1;; ++attempt) {
    absl::Status status = Post(body, cancellation);
    if (!absl::IsUnavailable(status) || attempt == kMaxAttemptCount) return status;
    curl_off_t retry_after_seconds = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &retry_after_seconds);
    const absl::Duration backoff =
        ComputeExponentialBackoff(absl::Milliseconds(250), kMaxRetryDelay, attempt);
    if (!cancellation.Sleep(std::clamp(absl::Seconds(retry_after_seconds), backoff, kMaxRetryDelay))
             .ok())
      return status;
  }
}

absl::Status OtlpSender::Post(const std::string& body, const Cancellation& cancellation) {
  TRIMTAB_RETURN_IF_ERROR(cancellation.status());
  CURL* handle = handle_.get();
  curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.data());
  curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &cancellation);
  if (const CURLcode code = curl_easy_perform(handle); code != CURLE_OK)
    return absl::UnavailableError(curl_easy_strerror(code));
  int64_t http_status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &http_status);
  if (http_status >= 200 && http_status < 300) return absl::OkStatus();
  const bool is_retryable = http_status == 429 || (http_status >= 502 && http_status <= 504);
  return {is_retryable ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnknown,
          StrCat("the collector returned HTTP status ", http_status)};
}

}  // namespace trimtab::diagnostics_internal
