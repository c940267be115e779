#include "trimtab/client/discovery.h"

#include <algorithm>
#include <cstdlib>

#include "rest/protocol.h"
#include "trimtab/api/api_version.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

template <class T>
absl::StatusOr<T> GetJson(const Client& client, std::string path) {
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject raw, client.Get(std::move(path)));
  return Decode<T>(raw);
}

}  // namespace

absl::StatusOr<ServerVersion> Discovery::Version() const {
  TRIMTAB_ASSIGN_OR_RETURN(const RawObject raw, client_.Get("/version"));
  TRIMTAB_ASSIGN_OR_RETURN(const Json info, Json::Parse(raw.bytes));
  // Some providers append "+" to the number.
  const auto parse_number = [&](const char* name) {
    return static_cast<int>(std::strtol(info[name].AsString().c_str(), nullptr, 10));
  };
  return ServerVersion{parse_number("major"), parse_number("minor"), info["gitVersion"].AsString()};
}

absl::StatusOr<Resource> Discovery::Find(std::string_view api_version, std::string_view kind) {
  const std::string name(api_version);
  {
    const absl::MutexLock lock(&mutex_);
    for (const Resource& resource : cached_resources_[name]) {
      if (resource.kind == kind) return resource;
    }
  }
  const absl::StatusOr<std::vector<Resource>> resources = FetchResources(name);
  if (!resources.ok() && !absl::IsUnimplemented(resources.status())) return resources.status();
  for (const Resource& resource : resources.value_or(std::vector<Resource>())) {
    if (resource.kind == kind) return resource;
  }
  return absl::UnimplementedError(StrCat("the server has no kind ", kind, " in ", api_version,
                                         "; check the spelling, or install its CRD"));
}

absl::StatusOr<Discovery::Catalog> Discovery::All() {
  TRIMTAB_ASSIGN_OR_RETURN(const auto list, GetJson<meta::v1::APIGroupList>(client_, "/apis"));
  std::vector<std::string> api_versions = {"v1"};
  for (const meta::v1::APIGroup& group : list.groups) {
    for (const auto& version : group.versions) api_versions.push_back(version.group_version);
  }
  Catalog catalog;
  for (const std::string& api_version : api_versions) {
    if (const absl::StatusOr<std::vector<Resource>> resources = FetchResources(api_version);
        resources.ok()) {
      catalog.resources.insert(catalog.resources.end(), resources->begin(), resources->end());
    } else {
      catalog.failures[api_version] = resources.status();
    }
  }
  return catalog;
}

absl::StatusOr<std::vector<Resource>> Discovery::FetchResources(const std::string& api_version) {
  const auto [group, version] = ParseApiVersion(api_version);
  TRIMTAB_ASSIGN_OR_RETURN(std::string path, client_internal::BuildGroupPath(group, version));
  TRIMTAB_ASSIGN_OR_RETURN(const auto list,
                           GetJson<meta::v1::APIResourceList>(client_, std::move(path)));
  std::vector<Resource> resources;
  for (const meta::v1::APIResource& entry : list.resources) {
    if (entry.name.contains('/')) continue;
    const auto status = std::ranges::find(list.resources, StrCat(entry.name, "/status"),
                                          &meta::v1::APIResource::name);
    resources.push_back({.group = std::string(group),
                         .version = std::string(version),
                         .kind = entry.kind,
                         .plural = entry.name,
                         .namespaced = entry.namespaced,
                         .status_subresource = status != list.resources.end()});
  }
  const absl::MutexLock lock(&mutex_);
  return cached_resources_[api_version] = resources;
}

}  // namespace trimtab
