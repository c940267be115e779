// Serves the API server's admission and conversion requests. Works without a manager.
//
//   Hooks hooks{.name = "database", .resource = GetApiResource<Database>()};
//   TypedHooks<Database>{hooks}.Validate(Check);
//   TRIMTAB_ASSIGN_OR_RETURN(auto server,
//                            ServeHooks({hooks}, ":9443", CertificateFiles("/certs")));

#ifndef TRIMTAB_WEBHOOK_SERVER_H_
#define TRIMTAB_WEBHOOK_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "trimtab/base/metrics.h"
#include "trimtab/runtime/hooks.h"
#include "trimtab/server/http_server.h"

namespace trimtab {

// A review contains two objects of up to 3 MiB. The API server's webhook timeout is at most 30 s.
inline constexpr ServerLimits kWebhookLimits{.max_body_bytes = size_t{7} << 20,
                                             .max_connections = 256,
                                             .request_timeout = absl::Seconds(30)};

// Serves `hooks` at /validate/NAME, /default/NAME and /convert/NAME.
absl::StatusOr<std::unique_ptr<HttpServer>> ServeHooks(const std::vector<Hooks>& hooks,
                                                       std::string address,
                                                       CertificateSource certificate,
                                                       const Metrics& metrics = {});

}  // namespace trimtab

#endif  // TRIMTAB_WEBHOOK_SERVER_H_
