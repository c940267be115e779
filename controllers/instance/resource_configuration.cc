#include "resource_configuration.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "trimtab/api/api_version.h"
#include "trimtab/api/text.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {

absl::StatusOr<ProvidedKind> SelectProvidedKind(const v1alpha1::ServiceInstance& instance,
                                                const std::vector<ProvidedKind>& provided_kinds) {
  const auto make_rejection = [](const std::string& message) {
    return Terminal(absl::InvalidArgumentError(message));
  };
  const auto& current_resource = instance.status.resource;
  const std::string kind = instance.spec.kind.value_or(current_resource->kind);
  const std::string api_version = instance.spec.api_version.value_or("");
  if (current_resource &&
      (kind != current_resource->kind ||
       (!api_version.empty() && ParseApiVersion(api_version).group !=
                                    ParseApiVersion(current_resource->api_version).group))) {
    return make_rejection(StrCat("the instance's kind is ", current_resource->kind,
                                 ", and cannot be changed to another kind or API group"));
  }
  std::set<std::string> kinds;
  std::vector<ProvidedKind> matches;
  for (const ProvidedKind& provided_kind : provided_kinds) {
    kinds.insert(provided_kind.kind);
    if ((kind.empty() || provided_kind.kind == kind) &&
        (api_version.empty() || provided_kind.api_version == api_version))
      matches.push_back(provided_kind);
  }
  if (matches.empty() || (kind.empty() && kinds.size() > 1)) {
    return make_rejection(
        kinds.empty()
            ? StrCat("the package of ", instance.spec.binding, " has no namespaced kind")
            : StrCat("spec.kind must be one of the package's namespaced kinds, in a version "
                     "that it serves: ",
                     absl::StrJoin(kinds, ", ")));
  }
  const auto same_version =
      std::ranges::find(matches, current_resource->api_version, &ProvidedKind::api_version);
  return same_version != matches.end() ? *same_version : matches[0];
}

ApplyConfiguration MakeResourceConfiguration(const v1alpha1::ServiceInstance& instance,
                                             const ProvidedKind& provided_kind) {
  Json object = Json::Map{
      {"apiVersion", provided_kind.api_version},
      {"kind", provided_kind.kind},
      {"metadata", Json::Map{{"name", instance.metadata.name},
                             {"namespace", instance.metadata.namespace_},
                             {"labels", Json::Map{{kInstanceLabel, instance.spec.binding}}}}}};
  Json spec = provided_kind.defaults;
  if (!instance.spec.values.is_null()) ApplyMergePatch(instance.spec.values, spec);
  if (!spec.is_null()) object.Mutable("spec") = std::move(spec);
  return ApplyConfiguration(std::move(object));
}

}  // namespace trimtab::package
