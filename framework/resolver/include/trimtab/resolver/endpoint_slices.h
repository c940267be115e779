// The live addresses of a Kubernetes Service.
//
//   TRIMTAB_ASSIGN_OR_RETURN(ServiceTarget target, ServiceTarget::Parse("orders.shop:grpc"));
//   Resolver resolver(EndpointSliceDiscoverer(client, target));
//
// The live addresses are the ready endpoints or, if none is ready, those that are terminating but
// still serving. Their attributes, where applicable, are "pod", "node", "zone", "hostname" and
// "terminating".

#ifndef TRIMTAB_RESOLVER_ENDPOINT_SLICES_H_
#define TRIMTAB_RESOLVER_ENDPOINT_SLICES_H_

#include <memory>
#include <string>
#include <string_view>

#include "trimtab/client/watcher.h"
#include "trimtab/resolver/discoverer.h"

namespace trimtab {

// One port of a Service.
struct ServiceTarget {
  // Parses SERVICE[.NAMESPACE]:PORT.
  static absl::StatusOr<ServiceTarget> Parse(std::string_view text);

  std::string service{};
  std::string namespace_{};  // Defaults to the client's namespace.

  // The name or number of a Service port. A number that matches no Service port is interpreted as a
  // target port of the endpoints.
  std::string port{};
};

// Returns a discoverer that watches the EndpointSlices of `target`. It requires the RBAC verbs list
// and watch on EndpointSlices, and also on Services if `target.port` is a number. A nonexistent
// Service resolves to no addresses.
std::unique_ptr<Discoverer> EndpointSliceDiscoverer(Client client, ServiceTarget target,
                                                    WatchTuning watcher_options = {});

// Returns NotFound if the Service or its port does not exist. Use it to explain an empty result.
absl::Status CheckServiceExists(const Client& client, const ServiceTarget& target);

}  // namespace trimtab

#endif  // TRIMTAB_RESOLVER_ENDPOINT_SLICES_H_
