#ifndef TRIMTAB_CLIENT_TRANSPORT_CURL_LOOP_H_
#define TRIMTAB_CLIENT_TRANSPORT_CURL_LOOP_H_

#include <memory>

#include "transport/curl_endpoint.h"
#include "trimtab/client/transport.h"

namespace trimtab::client_internal {

// Starts the I/O thread. `endpoint` must outlive the returned loop.
std::unique_ptr<EventLoop> StartCurlLoop(Endpoint& endpoint);

// Blocks until `multi` has activity, curl_multi_wakeup is called, or `timeout` expires.
void PollCurl(CURLM* multi, absl::Duration timeout);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_CURL_LOOP_H_
