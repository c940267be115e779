#ifndef TRIMTAB_DIAGNOSTICS_OTLP_SENDER_H_
#define TRIMTAB_DIAGNOSTICS_OTLP_SENDER_H_

#include <curl/curl.h>

#include <memory>
#include <string>

#include "options.h"
#include "trimtab/base/cancellation.h"

namespace trimtab::diagnostics_internal {

// Posts OTLP requests over one kept-alive connection. Not thread-safe.
class OtlpSender {
 public:
  explicit OtlpSender(const OtlpOptions& options);

  // Retries the failures that OTLP defines as retryable, up to four attempts. Returns within a
  // second of the cancellation.
  absl::Status Send(std::string body, const Cancellation& cancellation);

 private:
  absl::Status Post(const std::string& body, const Cancellation& cancellation);

  const bool use_gzip_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_OTLP_SENDER_H_
