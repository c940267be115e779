// Selects the proxy for a server as kubectl does. libcurl's own rules differ: it reads ALL_PROXY,
// prefers lower-case variables, ignores HTTP_PROXY, and has other default ports.

#ifndef TRIMTAB_CLIENT_TRANSPORT_PROXY_SELECTION_H_
#define TRIMTAB_CLIENT_TRANSPORT_PROXY_SELECTION_H_

#include <string>

#include "absl/status/statusor.h"

namespace trimtab::client_internal {

// The proxy for one server. All members are empty for a direct connection.
struct ProxySelection {
  std::string url{};          // For CURLOPT_PROXY, with a scheme and a port. May hold credentials.
  std::string description{};  // For messages: the address, and the setting that named it.
};

// Returns whether `host` is "localhost" or a loopback address. `host` has URL syntax, so an IPv6
// address has brackets.
bool IsLoopbackHost(const std::string& host);

// Returns the proxy for a server. `proxy_url` comes from the kubeconfig, and overrides the
// environment unless it is empty. The other parameters describe the server. Fails if the selected
// proxy's URL is malformed.
absl::StatusOr<ProxySelection> SelectProxy(const std::string& proxy_url, const std::string& scheme,
                                           const std::string& host, const std::string& port);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_PROXY_SELECTION_H_
