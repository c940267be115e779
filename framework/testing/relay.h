#ifndef TRIMTAB_TESTING_RELAY_H_
#define TRIMTAB_TESTING_RELAY_H_

#include <functional>

#include "tls_socket.h"
#include "trimtab/testing/fault_proxy.h"

namespace trimtab::testing::internal {

// The callbacks through which the fault proxy controls one relayed connection.
struct RelayControl {
  std::function<Fault(ProxiedRequest)> select_fault;
  // Blocks while forwarding is paused. Returns false if the connection should close.
  std::function<bool(bool is_watch)> wait_until_forwarding;
  std::function<void(size_t byte_count)> on_watch_data;
};

// Relays HTTP/1.1 between `client` and the server at loopback port `server_port`, until either
// closes the connection or a fault does. Requests are parsed; responses are forwarded as bytes.
void RelayConnection(TlsSocket& client, int server_port, const RelayControl& control);

}  // namespace trimtab::testing::internal

#endif  // TRIMTAB_TESTING_RELAY_H_
