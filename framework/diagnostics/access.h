#ifndef TRIMTAB_DIAGNOSTICS_ACCESS_H_
#define TRIMTAB_DIAGNOSTICS_ACCESS_H_

#include <optional>

#include "trimtab/diagnostics/endpoints.h"

namespace trimtab::diagnostics_internal {

// Returns an error response unless the API server in `authorizer_config` authorizes the token of
// `request` for its path.
std::optional<ServerResponse> AuthorizeRequest(const Config& authorizer_config,
                                               const ObjectKey& installation,
                                               const ServerRequest& request);

// Returns an error response unless the Host header of `request` is a loopback host. This prevents
// DNS rebinding, by which a web page could read an unauthenticated listener.
std::optional<ServerResponse> CheckLoopbackHost(const ServerRequest& request);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_ACCESS_H_
