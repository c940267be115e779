#include "trimtab/client/subresources.h"

#include "rest/protocol.h"
#include "trimtab/api/core_v1.h"
#include "trimtab/api/policy_v1.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/client/raw_api.h"

namespace trimtab {

using autoscaling::v1::Scale;

absl::StatusOr<Scale> GetScale(const Client& client, const Resource& resource,
                               const ObjectKey& key) {
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject scale, RawApi(client, resource).Get(key, "scale"));
  return Decode<Scale>(scale);
}

absl::StatusOr<Scale> SetScale(const Client& client, const Resource& resource, const ObjectKey& key,
                               int32_t replicas) {
  const Patch patch = Patch::Merge(Json::Map{{"spec", Json::Map{{"replicas", replicas}}}});
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject scale,
                           RawApi(client, resource).Patch(key, patch, {.subresource = "scale"}));
  return Decode<Scale>(scale);
}

absl::Status Evict(const Client& client, const ObjectKey& pod, const DeleteOptions& options) {
  const policy::v1::Eviction eviction{.metadata = {.name = pod.name},
                                      .delete_options = ToServerOptions(options)};
  return RawApi(client, GetApiResource<core::v1::Pod>())
      .Create(pod, policy::v1::Eviction::kType, &eviction,
              {.subresource = "eviction", .dry_run = options.dry_run})
      .status();
}

absl::Status ReadLogs(const Client& client, const ObjectKey& pod, const LogOptions& options,
                      absl::FunctionRef<absl::Status(std::string_view)> consume) {
  TRIMTAB_ASSIGN_OR_RETURN(
      std::string target,
      RawApi(client, GetApiResource<core::v1::Pod>()).GetObjectPath(pod, "log"));
  const auto add_flag = [&](std::string_view name, bool enabled) {
    if (enabled) client_internal::AddParameter(target, name, "true");
  };
  const auto add_number = [&](std::string_view name, std::optional<int64_t> value) {
    if (value) client_internal::AddParameter(target, name, StrCat(*value));
  };
  client_internal::AddParameter(target, "container", options.container);
  add_flag("follow", options.follow);
  add_flag("previous", options.previous);
  add_flag("timestamps", options.timestamps);
  add_number("sinceSeconds", options.since_seconds);
  add_number("tailLines", options.tail_lines);
  add_number("limitBytes", options.limit_bytes);
  const absl::Duration timeout =
      options.follow ? absl::InfiniteDuration() : client.config().timeout;
  return client.WithCancellation(client.cancellation().WithTimeout(timeout))
      .Stream(std::move(target), consume);
}

}  // namespace trimtab
