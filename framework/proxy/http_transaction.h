// The state of one proxied request and its response.

#ifndef TRIMTAB_PROXY_HTTP_TRANSACTION_H_
#define TRIMTAB_PROXY_HTTP_TRANSACTION_H_

#include <optional>
#include <string>
#include <vector>

#include "forwarding.h"
#include "framework/server/client_connection.h"
#include "payload_log.h"

namespace trimtab::proxy_internal {

using asio::ip::tcp;
using internal::SteadyClock;

struct HttpTransaction {
  HttpTransaction(PayloadLog& payload_log, const MessageHead& request)
      : log(payload_log, request),
        is_idempotent(IsIdempotent(request)),
        is_head_request(request.method == "HEAD"),
        is_upgrade_allowed(IsUpgradeAllowed(request)),
        is_http_1_0_client(request.is_http_1_0),
        is_request_chunked(HasUnknownLength(request)),
        keep_alive(request.keep_alive) {}

  const SteadyClock::time_point start_time = SteadyClock::now();
  TransactionLogger log;
  const bool is_idempotent;
  const bool is_head_request;
  const bool is_upgrade_allowed;
  const bool is_http_1_0_client;
  const bool is_request_chunked;
  bool keep_alive;

  std::string unsent_bytes;  // Bytes to send to the backend before the rest of the body.
  // All bytes sent to the backend, for a retry. Holds no value once a retry is impossible.
  std::optional<std::string> replay_buffer = "";
  bool is_request_complete = false;

  tcp::endpoint backend;
  bool is_connection_reused = false;
  int attempt_count = 0;
  std::vector<tcp::endpoint> failed_backends;

  int status = 0;  // Set when the response head is sent to the client.
  bool is_response_chunked = false;
  bool is_tunnel = false;  // After status 101, bytes are relayed without parsing.
  bool is_response_complete = false;
};

}  // namespace trimtab::proxy_internal

#endif  // TRIMTAB_PROXY_HTTP_TRANSACTION_H_
