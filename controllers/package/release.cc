#include "release.h"

#include <algorithm>
#include <array>

#include "trimtab/api/api_version.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab::package {
namespace {

constexpr auto kWorkloadKinds =
    std::to_array<std::string_view>({"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet",
                                     "ReplicationController", "Pod", "Job", "CronJob"});

// Sorts `items` by stage, and within a stage by Helm's order of kinds. Objects of one kind keep
// their order in the package.
void SortByStage(std::vector<ReleaseItem>& items) {
  std::ranges::stable_sort(items, {}, [](const ReleaseItem& item) {
    return std::tuple(item.stage, GetInstallRank(item.resource.kind),
                      std::string_view(item.resource.kind));
  });
}

bool ContainsEntry(const std::vector<ReleaseItem>& items, const InventoryEntry& entry) {
  return std::ranges::any_of(items, [&](const ReleaseItem& item) {
    return item.key.name == entry.name && IsSameObject(item.entry(), entry);
  });
}

absl::StatusOr<Resource> ResolveResource(const Json& object, const Package& package,
                                         Release::FindResource find_resource) {
  const std::string& api_version = object["apiVersion"].AsString();
  const std::string& kind = object["kind"].AsString();
  if (const TypeInfo* type = FindBuiltinKind(api_version, kind);
      type != nullptr && !type->kind->plural.empty()) {
    Resource resource = Resource::From(*type->kind);
    resource.protobuf = false;
    return resource;
  }
  for (const Document& document : package.documents) {
    if (!document.is_crd()) continue;
    for (const Resource& resource : GetServedResources(document.json)) {
      if (resource.kind == kind && resource.api_version() == api_version) return resource;
    }
  }
  return find_resource(api_version, kind);
}

Json FindDefaultValues(const Package& package, const Resource& resource) {
  for (const Document& document : package.documents) {
    if (!document.is_service_definition() || document.json["spec"]["CRDName"] != resource.name())
      continue;
    for (const Json& version : document.json["spec"]["CRVersions"].AsArray()) {
      if (version["name"] == resource.version) return ParseDefaultValues(version).value_or(Json());
    }
  }
  return {};
}

}  // namespace

bool IsSuspended(const v1alpha1::ServiceBinding& binding) {
  const auto annotation = binding.metadata.annotations.find(kSuspendedAnnotation);
  return annotation != binding.metadata.annotations.end() && annotation->second == "true";
}

bool IsSameObject(const InventoryEntry& left, const InventoryEntry& right) {
  return left.name == right.name && left.kind == right.kind &&
         left.namespace_ == right.namespace_ &&
         ParseApiVersion(left.api_version).group == ParseApiVersion(right.api_version).group;
}

std::string DescribeEntry(const InventoryEntry& entry) {
  return StrCat(entry.kind, " ", ObjectKey{entry.namespace_.value_or(""), entry.name}.ToString());
}

InventoryEntry ReleaseItem::entry() const {
  InventoryEntry entry{
      .api_version = resource.api_version(), .kind = resource.kind, .name = key.name};
  if (resource.namespaced) entry.namespace_ = key.namespace_;
  return entry;
}

std::string ReleaseItem::DescribeWithSource() const {
  return StrCat(source, source.empty() ? "" : ": ", DescribeEntry(entry()));
}

bool ReleaseItem::is_workload() const {
  return stage == Stage::kWorkloads && std::ranges::contains(kWorkloadKinds, resource.kind);
}

absl::StatusOr<Release> Release::Create(const Package& package, const std::string& binding,
                                        const std::string& default_namespace,
                                        FindResource find_resource) {
  Release release;
  for (const Document& document : package.documents) {
    if (document.is_service_definition()) continue;
    const std::optional<HookPolicy> hook = HookPolicy::Parse(document.json);
    if (hook && hook->events.empty()) {
      release.skipped_hooks.push_back(StrCat(document.json["kind"].AsString(), " ",
                                             document.json["metadata"]["name"].AsString()));
      continue;
    }
    const absl::StatusOr<Resource> resource =
        ResolveResource(document.json, package, find_resource);
    if (!resource.ok()) return Annotate(resource.status(), document.source);
    Json object = document.json;
    Json& metadata = object.Mutable("metadata");
    metadata.Mutable("labels").Mutable(kBindingLabel) = binding;
    if (!resource->namespaced) {
      metadata.Erase("namespace");
    } else if (metadata["namespace"].AsString().empty()) {
      metadata.Mutable("namespace") = default_namespace;
    }
    // The rules of an aggregated ClusterRole are written by kube-controller-manager, so the package
    // must not apply them.
    if (object["kind"] == "ClusterRole" && object.contains("aggregationRule"))
      object.Erase("rules");
    ObjectKey key{metadata["namespace"].AsString(), metadata["name"].AsString()};
    ReleaseItem item{*resource,
                     std::move(key),
                     GetStage(resource->api_version(), resource->kind),
                     document.source,
                     ApplyConfiguration(std::move(object)),
                     hook};
    if (!hook && ContainsEntry(release.items, item.entry()))
      return absl::InvalidArgumentError(
          StrCat(item.DescribeWithSource(), " is in the package twice"));
    (hook ? release.hooks : release.items).push_back(std::move(item));

    for (const Resource& served_resource :
         document.is_crd() ? GetServedResources(document.json) : std::vector<Resource>()) {
      if (!served_resource.namespaced) continue;
      release.provided_kinds.push_back({.api_version = served_resource.api_version(),
                                        .defaults = FindDefaultValues(package, served_resource),
                                        .kind = served_resource.kind});
    }
  }
  SortByStage(release.items);
  return release;
}

void Release::MergeCrds(const Release& newer_release) {
  std::erase_if(items, [&](const ReleaseItem& item) {
    return item.stage == Stage::kCrds && newer_release.Contains(item.entry());
  });
  std::ranges::copy_if(newer_release.items, std::back_inserter(items),
                       [](const ReleaseItem& item) { return item.stage == Stage::kCrds; });
  SortByStage(items);
}

bool Release::Contains(const InventoryEntry& entry) const {
  return ContainsEntry(items, entry) || ContainsEntry(hooks, entry);
}

std::vector<const ReleaseItem*> Release::GetHooks(std::string_view event) const {
  std::vector<const ReleaseItem*> event_hooks;
  for (const ReleaseItem& item : hooks) {
    if (item.hook.value().events.contains(event)) event_hooks.push_back(&item);
  }
  std::ranges::stable_sort(event_hooks, {}, [](const ReleaseItem* item) {
    const std::string_view kind = item->resource.kind;
    return std::tuple(item->hook.value().weight, std::string_view(item->key.name),
                      GetInstallRank(kind), kind);
  });
  return event_hooks;
}

Resource MakeCrdResource(const Json& crd, const Json& version) {
  const Json& spec = crd["spec"];
  return {.group = spec["group"].AsString(),
          .version = version["name"].AsString(),
          .kind = spec["names"]["kind"].AsString(),
          .plural = spec["names"]["plural"].AsString(),
          .namespaced = spec["scope"] == "Namespaced",
          .status_subresource = version["subresources"].contains("status")};
}

std::vector<Resource> GetServedResources(const Json& crd) {
  std::vector<Resource> resources;
  for (const Json& version : crd["spec"]["versions"].AsArray()) {
    if (!version["served"].AsBool()) continue;
    resources.insert(version["storage"].AsBool() ? resources.begin() : resources.end(),
                     MakeCrdResource(crd, version));
  }
  return resources;
}

bool HasRunVersion(const v1alpha1::ServiceBindingStatus& status, const std::string& version) {
  return version == status.version || std::ranges::any_of(status.history, [&](const auto& entry) {
           return entry.version == version && entry.outcome == "Succeeded";
         });
}

std::string GetOperationAction(const v1alpha1::ServiceBindingStatus& status,
                               const std::string& version) {
  if (!status.version) return "Install";
  return IsRollback(status, version) || status.version == version ? "Rollback" : "Upgrade";
}

bool IsRollback(const v1alpha1::ServiceBindingStatus& status, const std::string& version) {
  return version != status.crd_version && HasRunVersion(status, version);
}

}  // namespace trimtab::package
