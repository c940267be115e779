// The client of an operator's /why endpoint, used by `trimtab why`. A response is an array of
// Processor::Explain results, one for each processor of the kind.

#ifndef TRIMTAB_DIAGNOSTICS_WHY_H_
#define TRIMTAB_DIAGNOSTICS_WHY_H_

#include <string>

#include "trimtab/client/client.h"

namespace trimtab {

// Label on the leader or shard Lease of a running operator.
inline constexpr char kOperatorLabel[] = "trimtab.dev/leader";
// Annotation on that Lease: the metrics port, if the holder is a pod that the API server can proxy
// to.
inline constexpr char kDiagnosticsPortAnnotation[] = "trimtab.dev/diagnostics-port";

// Returns the service account whose token authorizes /why of `installation`. The account has no
// other permission.
inline std::string GetWhyServiceAccountName(const std::string& installation) {
  return installation + "-why";
}

// Identifies the object to explain.
struct WhyQuery {
  std::string kind{};  // The kind or resource, in any form that kubectl accepts.
  ObjectKey key{};
};

// Sends `query` to the plain HTTP metrics listener at `address`.
absl::StatusOr<Json> FetchExplanationsAtAddress(const std::string& address, const WhyQuery& query);

// Finds operators by their Leases, and sends `query` through the API server's pod proxy. If
// `client` may not list Leases cluster-wide, searches `client_namespace` and the object's
// namespace.
absl::StatusOr<Json> FetchExplanationsInCluster(const Client& client,
                                                const std::string& client_namespace,
                                                const WhyQuery& query);

// Formats `explanations` for a terminal, with control characters replaced by spaces.
std::string FormatExplanations(const Json& explanations);

}  // namespace trimtab

#endif  // TRIMTAB_DIAGNOSTICS_WHY_H_
