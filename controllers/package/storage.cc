#include "storage.h"

#include <algorithm>

#include "grant.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/client/api.h"

namespace trimtab::package {
namespace {

using core::v1::Secret;
using v1alpha1::ServicePackage;

template <class T>
absl::StatusOr<std::vector<Metadata<T>>> ListMetadata(const Client& client,
                                                      const ListOptions& options) {
  const auto list = Api<Metadata<T>>(client).List(options);
  // Trimtab's own CRDs may have been deleted already.
  if (absl::IsUnimplemented(list.status())) return std::vector<Metadata<T>>();
  if (!list.ok()) return list.status();
  return list->items;
}

// Adds `finalizer` to the listed objects that are in `retained_names`. If `should_release_others`,
// removes it from the other listed objects.
template <class T>
absl::Status UpdateFinalizers(const Client& client, const ListOptions& options,
                              const std::string& finalizer,
                              const std::set<std::string>& retained_names,
                              bool should_release_others) {
  TRIMTAB_ASSIGN_OR_RETURN(auto objects, ListMetadata<T>(client, options));
  for (Metadata<T>& object : objects) {
    std::vector<std::string>& finalizers = object.metadata.finalizers;
    const bool should_retain = retained_names.contains(object.metadata.name);
    const bool has_finalizer = std::erase(finalizers, finalizer) > 0;
    if (should_retain == has_finalizer) continue;
    // The server rejects a new finalizer on a terminating object.
    if (should_retain && object.metadata.deletion_timestamp) continue;
    if (!should_retain && !should_release_others) continue;
    if (should_retain) finalizers.push_back(finalizer);
    const Json metadata =
        Json::Map{{"resourceVersion", object.metadata.resource_version},
                  {"finalizers", Json::Array(finalizers.begin(), finalizers.end())}};
    TRIMTAB_RETURN_IF_ERROR(
        IgnoreNotFound(Api<Metadata<T>>(client)
                           .raw()
                           .Patch(KeyOf(object), Patch::Merge(Json::Map{{"metadata", metadata}}))
                           .status()));
  }
  return absl::OkStatus();
}

template <class T>
absl::Status DeleteMatching(const Client& client, const ListOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(const auto objects, ListMetadata<T>(client, options));
  for (const Metadata<T>& object : objects) {
    if (object.metadata.deletion_timestamp) continue;
    TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(
        Api<Metadata<T>>(client).Delete(KeyOf(object), {.uid = object.metadata.uid})));
  }
  return absl::OkStatus();
}

ListOptions MakeGrantListOptions(const std::string& binding) {
  return {.namespace_ = kSystemNamespace, .labels = {{kGrantLabel, binding}}};
}

}  // namespace

absl::Status CheckCrdsAreCurrent(const Client& client) {
  const Api<apiextensions::v1::CustomResourceDefinition> crds(client);
  for (const auto& [name, field] : {std::pair("servicebindings.trimtab.dev", "completedSteps"),
                                    std::pair("servicepackages.trimtab.dev", "valuesSecret")}) {
    TRIMTAB_ASSIGN_OR_RETURN(const RawObject crd, crds.raw().Get({.name = name}));
    if (crd.bytes.contains(field)) continue;
    return absl::FailedPreconditionError(
        StrCat("the CRD ", name, " is from an earlier Trimtab and lacks the field ", field,
               "; run `kubectl apply --server-side -f manifests/crds`"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Secret>> ReadValuesSecret(const Client& client,
                                                       const ServicePackage& stored_package) {
  if (!stored_package.spec.values_secret) return std::nullopt;
  return Api<Secret>(client).Get({kSystemNamespace, *stored_package.spec.values_secret});
}

absl::Status MigratePackage(const Client& client, const std::string& stored_name) {
  const Api<ServicePackage> packages(client);
  const absl::StatusOr<ServicePackage> stored_package = packages.Get({.name = stored_name});
  if (!stored_package.ok()) return IgnoreNotFound(stored_package.status());
  Json patch;
  Json& metadata = patch.Mutable("metadata");
  metadata.Mutable("resourceVersion") = stored_package->metadata.resource_version;
  metadata.Mutable("annotations").Mutable(kFormatAnnotation) = kCurrentFormat;
  metadata.Mutable("labels").Mutable(kPackageLabel) = stored_package->spec.name;
  const absl::StatusOr<Package> package = DecodeContent(*stored_package);
  const absl::StatusOr<StoredPackage> packed_objects =
      package.ok() ? Pack(*package) : package.status();
  if (!stored_package->spec.values_secret && packed_objects.ok() && packed_objects->values_secret) {
    TRIMTAB_RETURN_IF_ERROR(CheckCrdsAreCurrent(client));
    // Write the Secret before removing its values from the ServicePackage, so that a crash between
    // the two writes loses no value.
    const Api<Secret> secrets(client);
    const absl::StatusOr<Secret> existing_secret =
        secrets.Get(KeyOf(*packed_objects->values_secret));
    if (!existing_secret.ok() || existing_secret->data != packed_objects->values_secret->data)
      TRIMTAB_RETURN_IF_ERROR(secrets.Apply(*packed_objects->values_secret).status());
    patch.Mutable("spec") =
        Json::Map{{"content", packed_objects->object.spec.content},
                  {"valuesSecret", packed_objects->values_secret->metadata.name}};
    metadata.Mutable("annotations").Mutable("kubectl.kubernetes.io/last-applied-configuration") =
        nullptr;
  }
  return IgnoreNotFound(packages.raw().Patch(KeyOf(*stored_package), Patch::Merge(patch)).status());
}

absl::Status RetainVersions(const Client& client, const std::string& binding,
                            const std::string& package, const std::set<std::string>& versions,
                            bool should_release_others) {
  const std::string finalizer = StrCat(kRetentionFinalizerPrefix, binding);
  std::set<std::string> retained_names;
  for (const std::string& version : versions) {
    const std::string stored_name = GetStoredName(package, version);
    retained_names.insert(
        {stored_name, GetValuesSecretName(stored_name), GetGrantName(binding, version)});
  }
  const ListOptions secret_options{.namespace_ = kSystemNamespace,
                                   .labels = Selector::Parse(kPackageLabel).value()};
  const ListOptions grant_options = MakeGrantListOptions(binding);
  TRIMTAB_RETURN_IF_ERROR(UpdateFinalizers<rbac::v1::ClusterRoleBinding>(
      client, grant_options, finalizer, retained_names, should_release_others));
  TRIMTAB_RETURN_IF_ERROR(UpdateFinalizers<rbac::v1::ClusterRole>(
      client, grant_options, finalizer, retained_names, should_release_others));
  TRIMTAB_RETURN_IF_ERROR(UpdateFinalizers<Secret>(client, secret_options, finalizer,
                                                   retained_names, should_release_others));
  return UpdateFinalizers<ServicePackage>(client, {}, finalizer, retained_names,
                                          should_release_others);
}

absl::Status DeleteStoredVersions(const Client& client, const std::string& binding,
                                  const std::string& package) {
  const ListOptions grant_options = MakeGrantListOptions(binding);
  TRIMTAB_RETURN_IF_ERROR(DeleteMatching<rbac::v1::ClusterRoleBinding>(client, grant_options));
  TRIMTAB_RETURN_IF_ERROR(DeleteMatching<rbac::v1::ClusterRole>(client, grant_options));
  TRIMTAB_RETURN_IF_ERROR(DeleteMatching<core::v1::ServiceAccount>(client, grant_options));
  TRIMTAB_ASSIGN_OR_RETURN(const auto bindings, Api<v1alpha1::ServiceBinding>(client).List());
  if (std::ranges::none_of(bindings.items, [&](const auto& other) {
        return other.spec.package == package && other.metadata.name != binding;
      })) {
    const ListOptions package_options{.namespace_ = kSystemNamespace,
                                      .labels = {{kPackageLabel, package}}};
    TRIMTAB_RETURN_IF_ERROR(DeleteMatching<ServicePackage>(client, package_options));
    TRIMTAB_RETURN_IF_ERROR(DeleteMatching<Secret>(client, package_options));
  }
  return RetainVersions(client, binding, package, {}, /*should_release_others=*/true);
}

}  // namespace trimtab::package
