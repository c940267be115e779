// NO_PROXY matching with kubectl's semantics. libcurl's own matching supports neither ports nor
// wildcards, and would match the TLS server name instead of the host.

#ifndef TRIMTAB_CLIENT_TRANSPORT_NO_PROXY_H_
#define TRIMTAB_CLIENT_TRANSPORT_NO_PROXY_H_

#include <string_view>

namespace trimtab::client_internal {

// Returns whether the list `no_proxy` matches the server. `host` has URL syntax, so an IPv6 address
// has brackets.
bool IsExemptFromProxy(std::string_view no_proxy, std::string_view host, std::string_view port);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_NO_PROXY_H_
