// Sends one HTTP request to a listener under test.

#ifndef TRIMTAB_TEST_CLUSTER_HTTP_H_
#define TRIMTAB_TEST_CLUSTER_HTTP_H_

#include "support.h"
#include "trimtab/client/transport.h"

namespace trimtab::testing {

// Returns "STATUS BODY", or "no response: ERROR" if the request fails.
inline std::string Fetch(const Config& server, const HttpRequest& request) {
  struct Sink : ResponseSink {
    void OnHeaders(const HttpResponseHeaders& headers) override {
      text = StrCat(headers.status, " ");
    }
    absl::Status OnData(std::string_view data) override {
      text += data;
      return absl::OkStatus();
    }
    std::string text;
  } sink;
  const absl::Status status =
      Must(Transport::Create(server))
          ->Send(request, Cancellation().WithTimeout(kDefaultWaitTimeout), sink);
  return status.ok() ? sink.text : StrCat("no response: ", status.message());
}

inline std::string Fetch(int port, const std::string& target) {
  return Fetch({.server = StrCat("http://127.0.0.1:", port)}, {.target = target});
}

}  // namespace trimtab::testing

#endif  // TRIMTAB_TEST_CLUSTER_HTTP_H_
