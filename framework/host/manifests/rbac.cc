// Derives an installation's RBAC manifests from what its processors declare.

#include <map>
#include <set>
#include <tuple>

#include "crd_check.h"
#include "resolved_installation.h"
#include "trimtab/api/text.h"
#include "trimtab/diagnostics/endpoints.h"
#include "trimtab/diagnostics/why.h"
#include "trimtab/host/manifests.h"

namespace trimtab {
namespace {

using host_internal::ResolvedInstallation;
using StringSet = std::set<std::string>;
using SourceRole = ProcessorSpec::Role;

constexpr char kRbacApiVersion[] = "rbac.authorization.k8s.io/v1";
constexpr char kLeaseGroup[] = "coordination.k8s.io";

Json ToJsonArray(const StringSet& names) { return Json::Array(names.begin(), names.end()); }

// RBAC rules by namespace. The empty namespace means cluster-wide.
class PolicyRuleSet {
 public:
  // Allows `verbs` in `namespaces`, or cluster-wide if that is empty. If `resource_names` is empty,
  // the rule covers every object.
  void Add(const std::vector<std::string>& namespaces, const std::string& group,
           const std::string& resource, const StringSet& verbs,
           const StringSet& resource_names = {}) {
    for (const std::string& name : namespaces.empty() ? std::vector<std::string>(1) : namespaces) {
      verbs_by_namespace_[name][{group, resource_names, resource}].insert(verbs.begin(),
                                                                          verbs.end());
    }
  }

  // Returns the rules of each namespace. Resources of one group that have the same verbs share a
  // rule.
  std::map<std::string, Json::Array> BuildRules() const {
    std::map<std::string, Json::Array> rules;
    for (const auto& [namespace_, targets] : verbs_by_namespace_) {
      std::map<std::tuple<std::string, StringSet, StringSet>, StringSet> resources_by_rule;
      for (const auto& [target, verbs] : targets) {
        const auto& [group, resource_names, resource] = target;
        resources_by_rule[{group, resource_names, verbs}].insert(resource);
      }
      for (const auto& [merge_key, resources] : resources_by_rule) {
        const auto& [group, resource_names, verbs] = merge_key;
        Json rule = Json::Map{{"apiGroups", Json::Array{group}},
                              {"resources", ToJsonArray(resources)},
                              {"verbs", ToJsonArray(verbs)}};
        if (!resource_names.empty()) rule.Mutable("resourceNames") = ToJsonArray(resource_names);
        rules[namespace_].push_back(std::move(rule));
      }
    }
    return rules;
  }

 private:
  // A target consists of the API group, the resource names and the resource.
  using Target = std::tuple<std::string, StringSet, std::string>;
  std::map<std::string, std::map<Target, StringSet>> verbs_by_namespace_;
};

// Returns the namespaces in which `source` is watched, or an empty list for cluster-wide.
std::vector<std::string> GetSourceNamespaces(const ProcessorSpec::Source& source,
                                             const ResolvedInstallation& resolved) {
  if (!source.resource.namespaced) return {};
  return source.options.namespaces.empty() ? resolved.namespaces : source.options.namespaces;
}

// Adds the rules for the status, finalizers and Events of the kind that the processor syncs.
void AddPrimaryResourceRules(const ProcessorSpec& spec, const ResolvedInstallation& resolved,
                             PolicyRuleSet& rule_set) {
  const ProcessorSpec::Source& primary = spec.sources[0];
  const Resource& resource = primary.resource;
  const std::vector<std::string> rule_namespaces = GetSourceNamespaces(primary, resolved);
  const bool is_untyped = primary.type->extra_fields_offset != TypeInfo::kNone;
  if (resource.status_subresource) {
    rule_set.Add(rule_namespaces, resource.group, resource.plural + "/status", {"patch"});
  }
  if (spec.cleanup || (!resource.status_subresource &&
                       (is_untyped || primary.type->FindField("status") != nullptr))) {
    rule_set.Add(rule_namespaces, resource.group, resource.plural, {"patch"});
  }
  // The OwnerReferencesPermissionEnforcement admission plugin requires this for blockOwnerDeletion.
  if (std::ranges::contains(spec.sources, SourceRole::kOwns, &ProcessorSpec::Source::role)) {
    rule_set.Add(rule_namespaces, resource.group, resource.plural + "/finalizers", {"update"});
  }
  rule_set.Add(resource.namespaced ? rule_namespaces : std::vector<std::string>{"default"}, "",
               "events", {"create", "patch"});
}

void AddProcessorRules(const ProcessorSpec& spec, const ResolvedInstallation& resolved,
                       PolicyRuleSet& rule_set) {
  AddPrimaryResourceRules(spec, resolved, rule_set);
  for (const ProcessorSpec::Source& source : spec.sources) {
    if (!source.cluster.empty()) continue;
    StringSet verbs = {"get", "list", "watch"};
    if (source.role == SourceRole::kOwns) verbs.insert({"create", "patch", "delete"});
    rule_set.Add(GetSourceNamespaces(source, resolved), source.resource.group,
                 source.resource.plural, verbs);
  }
  for (const Right& permission : spec.rights) {
    std::vector<std::string> rule_namespaces = resolved.namespaces;
    if (permission.cluster_wide || !permission.namespace_.empty())
      rule_namespaces = {permission.namespace_};
    for (const std::string& resource : permission.resources) {
      rule_set.Add(rule_namespaces, permission.group, resource,
                   {permission.verbs.begin(), permission.verbs.end()},
                   {permission.names.begin(), permission.names.end()});
    }
  }
}

// Adds the rules that CheckNoConflictingInstance and WarnOfMissingConversion need.
void AddStartupCheckRules(const ResolvedInstallation& resolved, PolicyRuleSet& rule_set) {
  rule_set.Add(resolved.namespaces, kLeaseGroup, "leases", {"list"});
  rule_set.Add({resolved.own_namespace}, kLeaseGroup, "leases", {"list"});
  // Reading CRDs needs a ClusterRole, which an installation that is limited to specific namespaces
  // must not require.
  if (!resolved.namespaces.empty()) return;
  StringSet crd_names;
  for (const Resource& resource : host_internal::ListWrittenCustomResources(resolved)) {
    crd_names.insert(resource.name());
  }
  if (crd_names.empty()) return;
  rule_set.Add({}, "apiextensions.k8s.io", "customresourcedefinitions", {"get"}, crd_names);
}

// Adds the rules for leader election, sharding, the namespace selector and webhook certificates.
void AddHostRules(const ResolvedInstallation& resolved, PolicyRuleSet& rule_set) {
  const StringSet read_update_verbs = {"get", "list", "watch", "update"};
  // RBAC can't restrict create to a resource name, so create has a rule of its own.
  rule_set.Add({resolved.own_namespace}, kLeaseGroup, "leases", {"create"});
  rule_set.Add({resolved.own_namespace}, kLeaseGroup, "leases", read_update_verbs, {resolved.name});
  if (resolved.shard) {
    rule_set.Add({resolved.own_namespace}, kLeaseGroup, "leases",
                 {"list", "watch", "update", "delete"});
  }
  if (!resolved.namespace_selector.empty() ||
      (resolved.shard_by == ShardBy::kNamespace && resolved.namespaces.empty())) {
    rule_set.Add({}, "", "namespaces", {"list", "watch"});
  }
  if (resolved.hooks.empty()) return;
  rule_set.Add({resolved.own_namespace}, "", "secrets", read_update_verbs,
               {resolved.hook_site().secret()});
  for (const HookRegistration& registration :
       RegistrationsFor(resolved.hooks, resolved.hook_site())) {
    rule_set.Add({}, registration.resource.group, registration.resource.plural,
                 {"get", "list", "watch", "patch"}, {registration.name});
  }
}

// Appends a Role or ClusterRole named `name` for each namespace of `rule_set`. With
// `should_bind`, also appends a service account of that name and its bindings.
void AppendRoles(const ResolvedInstallation& resolved, const std::string& name,
                 const PolicyRuleSet& rule_set, bool should_bind, std::vector<Json>& objects) {
  if (should_bind)
    objects.push_back(resolved.BuildManifest("v1", "ServiceAccount", resolved.own_namespace, name));
  for (auto& [namespace_, rules] : rule_set.BuildRules()) {
    const char* kind = namespace_.empty() ? "ClusterRole" : "Role";
    objects.emplace_back(resolved.BuildManifest(kRbacApiVersion, kind, namespace_, name))
        .Mutable("rules") = std::move(rules);
    if (!should_bind) continue;
    Json& binding = objects.emplace_back(
        resolved.BuildManifest(kRbacApiVersion, StrCat(kind, "Binding").c_str(), namespace_, name));
    binding.Mutable("roleRef") =
        Json::Map{{"apiGroup", "rbac.authorization.k8s.io"}, {"kind", kind}, {"name", name}};
    binding.Mutable("subjects") = Json::Array{Json::Map{
        {"kind", "ServiceAccount"}, {"name", name}, {"namespace", resolved.own_namespace}}};
  }
}

// Appends the service account whose token `trimtab why` sends, and a role that may request that
// token.
void AppendWhyRoles(const ResolvedInstallation& resolved, std::vector<Json>& objects) {
  const std::string account = GetWhyServiceAccountName(resolved.name);
  PolicyRuleSet account_rules;
  account_rules.Add({resolved.own_namespace}, kDiagnosticsGroup, kDiagnosticsResource, {"get"},
                    {resolved.name});
  AppendRoles(resolved, account, account_rules, /*should_bind=*/true, objects);
  PolicyRuleSet reader_rules;
  reader_rules.Add({resolved.own_namespace}, "", "serviceaccounts/token", {"create"}, {account});
  reader_rules.Add({resolved.own_namespace}, "", "pods/proxy", {"get"});
  reader_rules.Add({resolved.own_namespace}, kLeaseGroup, "leases", {"list"});
  AppendRoles(resolved, account + "-reader", reader_rules, /*should_bind=*/false, objects);
}

}  // namespace

absl::StatusOr<std::vector<Json>> RbacManifests(ProcessorMap& processors,
                                                const Installation& installation) {
  TRIMTAB_ASSIGN_OR_RETURN(const ResolvedInstallation resolved,
                           host_internal::ResolveInstallation(processors, installation));
  PolicyRuleSet rule_set;
  for (const Processor* processor : resolved.processors)
    AddProcessorRules(processor->spec(), resolved, rule_set);
  AddHostRules(resolved, rule_set);
  AddStartupCheckRules(resolved, rule_set);

  std::vector<Json> objects;
  AppendRoles(resolved, resolved.name, rule_set, /*should_bind=*/true, objects);
  AppendWhyRoles(resolved, objects);
  if (resolved.namespaces.empty()) {
    // The administrator binds this role to the account that scrapes metrics.
    objects.push_back(resolved.BuildManifest(kRbacApiVersion, "ClusterRole", "",
                                             resolved.name + "-metrics-reader"));
    objects.back().Mutable("rules") = Json::Array{
        Json::Map{{"nonResourceURLs", Json::Array{"/metrics"}}, {"verbs", Json::Array{"get"}}}};
  }
  return objects;
}

}  // namespace trimtab
