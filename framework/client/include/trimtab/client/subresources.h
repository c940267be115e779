// Requests to the scale, eviction and log subresources.
//   const Resource& deployments = GetApiResource<apps::v1::Deployment>();
//   TRIMTAB_RETURN_IF_ERROR(SetScale(client, deployments, key, 3).status());

#ifndef TRIMTAB_CLIENT_SUBRESOURCES_H_
#define TRIMTAB_CLIENT_SUBRESOURCES_H_

#include <optional>
#include <string>

#include "trimtab/api/autoscaling_v1.h"
#include "trimtab/client/client.h"
#include "trimtab/client/options.h"

namespace trimtab {

absl::StatusOr<autoscaling::v1::Scale> GetScale(const Client& client, const Resource& resource,
                                                const ObjectKey& key);
absl::StatusOr<autoscaling::v1::Scale> SetScale(const Client& client, const Resource& resource,
                                                const ObjectKey& key, int32_t replicas);

// Deletes a pod if its disruption budgets allow. Otherwise returns ResourceExhausted without
// retrying.
absl::Status Evict(const Client& client, const ObjectKey& pod, const DeleteOptions& options = {});

// The parameters of ReadLogs, as in Kubernetes' PodLogOptions.
struct LogOptions {
  std::string container{};
  bool follow = false;
  bool previous = false;
  bool timestamps = false;
  std::optional<int64_t> since_seconds{};
  std::optional<int64_t> tail_lines{};
  std::optional<int64_t> limit_bytes{};
};

// Passes a pod's log to `consume` as it arrives, in chunks of any size. With `follow`, blocks until
// the container ends, `consume` returns an error, or the client is cancelled.
absl::Status ReadLogs(const Client& client, const ObjectKey& pod, const LogOptions& options,
                      absl::FunctionRef<absl::Status(std::string_view)> consume);

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_SUBRESOURCES_H_
