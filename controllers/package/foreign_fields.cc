#include "foreign_fields.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "trimtab/api/text.h"
#include "trimtab/wire/record.h"

namespace trimtab::package {
namespace {

// In a managedFields field set, the key of a member is this prefix and the member's name. The key
// "." stands for the enclosing object.
constexpr std::string_view kFieldPrefix = "f:";

// The field managers of well-known installation tools.
constexpr auto kInstallerNames = std::to_array<std::string_view>(
    {"argocd-controller", "before-first-apply", "helm", "helm-controller", "kubectl",
     "kubectl-client-side-apply", "kustomize-controller"});

// Counts the leaves of the field set `fields` that `declared` also sets. All leaves in a declared
// list count.
int CountDeclaredLeaves(const Json& fields, const Json& declared, bool is_in_list = false) {
  int leaf_count = 0;
  for (const auto& [name, children] : fields.AsMap()) {
    if (name == "." || name == "f:caBundle") continue;
    const Json& value = declared[std::string_view(name).substr(kFieldPrefix.size())];
    if (!is_in_list && value.is_null()) continue;
    leaf_count += children.AsMap().empty()
                      ? 1
                      : CountDeclaredLeaves(children, value, is_in_list || value.is_array());
  }
  return leaf_count;
}

// Returns the trimmed, lower-case text of `value`, a data value of the Secret or ConfigMap
// `object`.
std::string DecodeDataValue(const Json& object, const Json& value) {
  std::string text = value.AsString();
  if (object["kind"] == "Secret") absl::Base64Unescape(value.AsString(), &text);
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

// Whether the field set `fields` owns a Secret key for which `declared` has no value. Taking over
// such a managedFields entry would delete a value that no package version holds.
bool OwnsUndeclaredSecretData(const Json& fields, const Json& declared) {
  return declared["kind"] == "Secret" &&
         std::ranges::any_of(fields["f:data"].AsMap(), [&](const auto& key) {
           return key.first != "." &&
                  DecodeDataValue(declared, declared["data"][key.first.substr(kFieldPrefix.size())])
                      .empty();
         });
}

// Whether the Secret entry `key` is a certificate, or has a dummy `value` that a controller
// replaces.
bool IsGeneratedSecretKey(std::string_view key, std::string_view value) {
  return key.ends_with(".crt") || key.ends_with(".key") || key.ends_with(".pem") ||
         value.contains("placeholder") || value == "dummy" || value == "changeme";
}

void EraseCaBundles(Json& object) {
  if (object["kind"] == "APIService") object.Mutable("spec").Erase("caBundle");
  if (object["spec"]["conversion"]["webhook"].contains("clientConfig")) {
    object.Mutable("spec")
        .Mutable("conversion")
        .Mutable("webhook")
        .Mutable("clientConfig")
        .Erase("caBundle");
  }
  if (!object["webhooks"].is_array()) return;
  for (Json& webhook : object.Mutable("webhooks").MutableArray())
    webhook.Mutable("clientConfig").Erase("caBundle");
}

// The fields of one live object that are left to other managers.
struct ForeignFields {
  bool has_ca_bundles = false;
  std::set<std::string> spec_members;
  std::set<std::string> data_keys;

  // Adds the fields that `entry`, another manager's managedFields entry, may keep.
  void AddFromEntry(const Json& entry, const Json& declared, const Json& live) {
    const Json& fields = entry["fieldsV1"];
    const bool is_kubectl = entry["manager"].AsString().starts_with("kubectl");
    has_ca_bundles = has_ca_bundles || fields.Dump().contains("\"f:caBundle\"");
    for (const auto& [name, children] : fields["f:spec"].AsMap()) {
      const bool is_scaled = entry["subresource"] == "scale" && children.AsMap().empty();
      if (name != "." && (is_scaled || (name == "f:replicas" && !is_kubectl)))
        spec_members.insert(name.substr(kFieldPrefix.size()));
    }
    if (declared["apiVersion"] != "v1") return;
    for (const auto& [key, value] : declared["data"].AsMap()) {
      if (!live["data"].contains(key) || !fields["f:data"].contains(StrCat(kFieldPrefix, key)))
        continue;
      const std::string text = DecodeDataValue(declared, value);
      if (text.empty() ||
          (declared["kind"] == "Secret" && !is_kubectl && IsGeneratedSecretKey(key, text))) {
        data_keys.insert(key);
      }
    }
  }
};

}  // namespace

ManagerNames FindPreviousInstallers(const Json& declared, const Json& live, bool is_adopting) {
  ManagerNames installers;
  ManagerNames data_owners;
  // An unknown installer is recognized as the manager that owns the most declared fields.
  int max_leaf_count = 0;
  std::string largest_manager;
  for (const Json& entry : live["metadata"]["managedFields"].AsArray()) {
    const std::string& manager = entry["manager"].AsString();
    if (entry.contains("subresource") || manager.starts_with("kube-")) continue;
    if (OwnsUndeclaredSecretData(entry["fieldsV1"], declared)) data_owners.insert(manager);
    if (manager == "helm") installers.insert(manager);
    const int leaf_count = is_adopting ? CountDeclaredLeaves(entry["fieldsV1"], declared) : 0;
    if (leaf_count > 0 && std::ranges::contains(kInstallerNames, manager))
      installers.insert(manager);
    if (leaf_count > max_leaf_count) {
      max_leaf_count = leaf_count;
      largest_manager = manager;
    }
  }
  if (max_leaf_count > 0) installers.insert(largest_manager);
  std::erase_if(installers, [&](const std::string& name) { return data_owners.contains(name); });
  return installers;
}

std::optional<ApplyConfiguration> EraseForeignFields(const ApplyConfiguration& configuration,
                                                     const Json& live, std::string_view own_manager,
                                                     const ManagerNames& previous_installers) {
  ForeignFields foreign_fields;
  bool replicas_have_owner = false;
  for (const Json& entry : live["metadata"]["managedFields"].AsArray()) {
    const std::string& manager = entry["manager"].AsString();
    replicas_have_owner = replicas_have_owner || entry["fieldsV1"]["f:spec"].contains("f:replicas");
    const bool is_installer =
        !entry.contains("subresource") && previous_installers.contains(manager);
    if (manager != own_manager &&
        !manager.starts_with(StrCat(Record::kManagerPrefix, "/operator/")) && !is_installer)
      foreign_fields.AddFromEntry(entry, configuration.object(), live);
  }
  // Scaling to zero through the scale subresource leaves spec.replicas without a field manager,
  // because a Scale object omits a zero value.
  if (!replicas_have_owner && live["spec"]["replicas"] == 0)
    foreign_fields.spec_members.insert("replicas");
  if (!foreign_fields.has_ca_bundles && foreign_fields.spec_members.empty() &&
      foreign_fields.data_keys.empty())
    return std::nullopt;
  return configuration.Without([&](Json& object) {
    if (foreign_fields.has_ca_bundles) EraseCaBundles(object);
    for (const std::string& name : foreign_fields.spec_members) {
      if (object.contains("spec")) object.Mutable("spec").Erase(name);
    }
    for (const std::string& key : foreign_fields.data_keys) object.Mutable("data").Erase(key);
    if (object["data"] == Json::Map()) object.Erase("data");
  });
}

}  // namespace trimtab::package
