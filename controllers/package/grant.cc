#include "grant.h"

#include <array>
#include <map>
#include <ranges>
#include <set>

#include "trimtab/api/text.h"
#include "trimtab/client/api.h"

namespace trimtab::package {
namespace {

constexpr const char* kRbacGroup = "rbac.authorization.k8s.io";

// Merges the rules that have the same group, resource and verbs. A rule without object names covers
// every object.
class RuleSetBuilder {
 public:
  void Add(const std::string& group, const std::string& plural, std::vector<std::string> verbs,
           const std::optional<std::string>& name = std::nullopt) {
    std::set<std::string>& names = object_names_by_scope_[{group, plural, std::move(verbs)}];
    if (name) names.insert(*name);
  }

  std::vector<rbac::v1::PolicyRule> Build() const {
    std::vector<rbac::v1::PolicyRule> rules;
    rules.reserve(object_names_by_scope_.size());
    for (const auto& [scope, names] : object_names_by_scope_) {
      const auto& [group, plural, verbs] = scope;
      rules.push_back({.verbs = verbs,
                       .api_groups = {group},
                       .resources = {plural},
                       .resource_names = {names.begin(), names.end()}});
    }
    return rules;
  }

 private:
  std::map<std::tuple<std::string, std::string, std::vector<std::string>>, std::set<std::string>>
      object_names_by_scope_;
};

}  // namespace

std::string GetServiceAccountName(std::string_view binding) { return StrCat("binding-", binding); }

Client ImpersonateServiceAccount(const Client& client, std::string_view binding) {
  return client.WithImpersonation({.user = StrCat("system:serviceaccount:", kSystemNamespace, ":",
                                                  GetServiceAccountName(binding))});
}

std::vector<rbac::v1::PolicyRule> BuildPolicyRules(const Release& release) {
  RuleSetBuilder rules;
  for (const ReleaseItem& item : std::views::join(
           std::array<std::span<const ReleaseItem>, 2>{release.items, release.hooks})) {
    const Resource& resource = item.resource;
    const Json& object = item.configuration.object();
    // Server-side apply names its object even on creation, so resourceNames can restrict these
    // verbs.
    std::vector<std::string> verbs = {"get", "create", "patch"};
    if (!IsDataKind(item.entry())) verbs.emplace_back("delete");
    rules.Add(resource.group, resource.plural, verbs, item.key.name);
    rules.Add(resource.group, resource.plural, {"list", "watch"},
              IsWatchedByName(resource) ? std::optional(item.key.name) : std::nullopt);
    if (item.is_workload()) rules.Add("", "pods", {"list"});
    if (resource.group == kRbacGroup && object.contains("roleRef")) {
      rules.Add(kRbacGroup, object["roleRef"]["kind"] == "Role" ? "roles" : "clusterroles",
                {"bind"}, object["roleRef"]["name"].AsString());
    } else if (resource.group == kRbacGroup) {
      rules.Add(kRbacGroup, resource.plural, {"escalate"}, item.key.name);
    }
    for (const Resource& custom_resource :
         item.stage == Stage::kCrds ? GetServedResources(object) : std::vector<Resource>()) {
      rules.Add(custom_resource.group, custom_resource.plural,
                custom_resource.namespaced
                    ? std::vector<std::string>{"get", "list", "watch", "create", "patch", "delete"}
                    : std::vector<std::string>{"list", "watch"});
    }
  }
  return rules.Build();
}

std::string GetGrantName(std::string_view binding, std::string_view version) {
  return StrCat("trimtab:binding:", binding, ":", version);
}

std::vector<Object> BuildGrantObjects(const Release& release, const std::string& binding,
                                      const std::string& version) {
  const Map<std::string> labels = {{kGrantLabel, binding}};
  const std::string name = GetGrantName(binding, version);
  const rbac::v1::ClusterRole role{.metadata = {.name = name, .labels = labels},
                                   .rules = BuildPolicyRules(release)};
  const rbac::v1::ClusterRoleBinding role_binding{
      .metadata = role.metadata,
      .subjects = {{.kind = "ServiceAccount",
                    .name = GetServiceAccountName(binding),
                    .namespace_ = kSystemNamespace}},
      .role_ref = {.api_group = kRbacGroup, .kind = "ClusterRole", .name = name}};
  return {Convert<Object>(role).value(), Convert<Object>(role_binding).value()};
}

}  // namespace trimtab::package
