// Sources of metrics other than processors and webhooks.
//
//   const auto sampler = metrics.AddSampler([&] { return CollectCacheSamples(cluster); });

#ifndef TRIMTAB_DIAGNOSTICS_SOURCES_H_
#define TRIMTAB_DIAGNOSTICS_SOURCES_H_

#include <string>
#include <vector>

#include "trimtab/base/metrics.h"
#include "trimtab/cache/cluster.h"
#include "trimtab/election/share.h"

namespace trimtab {

// Like Client::Create, but the client counts each request and watch in rest_client_requests_total.
absl::StatusOr<Client> CreateMeteredClient(Config config, const Metrics& metrics);

// Returns the process_* metrics, under the names that the Prometheus client libraries use.
std::vector<Sample> CollectProcessSamples();

// Returns the trimtab_cache_* metrics of each kind.
std::vector<Sample> CollectCacheSamples(const Cluster& cluster);

// Returns the trimtab_shard_* metrics of each replica.
std::vector<Sample> CollectShardSamples(const Share& share);

}  // namespace trimtab

#endif  // TRIMTAB_DIAGNOSTICS_SOURCES_H_
