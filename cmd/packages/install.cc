// `trimtab install` and `trimtab pack`.

#include "absl/strings/str_join.h"
#include "helm_releases.h"
#include "operator_client.h"
#include "package/grant.h"
#include "package/storage.h"
#include "package/timeout.h"
#include "report.h"
#include "trimtab/client/discovery.h"

namespace trimtab::cmd {
namespace {

using package::Package;
using package::Release;
using package::StoredPackage;
using v1alpha1::ServicePackage;

ServiceBinding MakeBinding(const Package& package, const InstallFlags& flags,
                           const std::string& default_namespace) {
  ServiceBinding binding{.metadata = {.name = package.name},
                         .spec = {.namespace_ = default_namespace,
                                  .package = package.name,
                                  .rollback_on_failure = flags.rollback,
                                  .timeout = FormatTimeout(flags),
                                  .version = package.version}};
  if (flags.adopt) binding.spec.adopt = true;
  // These fields are set even if false, since another field manager may have set them before.
  binding.spec.replace = flags.replace;
  binding.spec.no_hooks = flags.no_hooks;
  binding.spec.name_inferred = package.is_name_inferred;
  return binding;
}

// Prints the RBAC permissions that the binding's service account gets. `heading_verb` starts the
// heading.
void PrintGrant(const Release& release, const std::string& binding, std::string_view heading_verb) {
  std::map<std::string, std::vector<std::string>> resources_by_verbs;
  for (const rbac::v1::PolicyRule& rule : package::BuildPolicyRules(release)) {
    const bool is_role_rule = rule.verbs[0] == "bind" || rule.verbs[0] == "escalate";
    const std::string scope = rule.resource_names.empty()
                                  ? " every object of"
                                  : (is_role_rule ? "" : " the package's own");
    resources_by_verbs[absl::StrJoin(rule.verbs, ", ") + scope].push_back(
        StrCat(rule.resources[0],
               is_role_rule ? StrCat(" ", absl::StrJoin(rule.resource_names, " ")) : ""));
  }
  std::cout << heading_verb << " the service account " << package::kSystemNamespace << "/"
            << package::GetServiceAccountName(binding) << ":\n";
  for (const auto& [verbs, resources] : resources_by_verbs)
    std::cout << "  " << verbs << " " << absl::StrJoin(resources, ", ") << '\n';
}

// Whether this version is already stored. Returns an error if it is stored with different content.
absl::StatusOr<bool> IsStored(const Client& client, const Package& package,
                              const StoredPackage& packed) {
  const auto stored = Api<ServicePackage>(client).Get(
      {.name = package::GetStoredName(package.name, package.version)});
  if (absl::IsNotFound(stored.status())) return false;
  TRIMTAB_RETURN_IF_ERROR(stored.status());
  const auto values_secret = package::ReadValuesSecret(client, *stored);
  TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(values_secret.status()));
  const absl::StatusOr<Package> stored_package =
      package::Unpack({*stored, values_secret.value_or(packed.values_secret)});
  if (stored_package.ok() && stored_package->name == package.name &&
      package::HaveSameObjects(*stored_package, package))
    return true;
  return absl::AlreadyExistsError(
      StrCat("ServicePackage ", stored->metadata.name,
             " is already stored with different content, and versions are "
             "immutable; set another version with --version"));
}

absl::Status ApplyGrant(const Client& client, Discovery& discovery, const Release& release,
                        const Package& package) {
  for (const Object& object : package::BuildGrantObjects(release, package.name, package.version)) {
    TRIMTAB_ASSIGN_OR_RETURN(const Resource resource,
                             discovery.Find(object.api_version, object.kind));
    TRIMTAB_RETURN_IF_ERROR(Annotate(Api<Object>(client, resource).Apply(object).status(),
                                     "applying the package's RBAC permissions"));
  }
  return absl::OkStatus();
}

// Writes the Secret first, so that the operator never finds a ServicePackage without it.
absl::Status StorePackage(const Client& client, const StoredPackage& packed, bool is_stored) {
  if (packed.values_secret) {
    TRIMTAB_RETURN_IF_ERROR(Api<core::v1::Namespace>(client)
                                .Apply({.metadata = {.name = package::kSystemNamespace}})
                                .status());
    const Api<core::v1::Secret> secrets(client);
    // If the version is not stored, an interrupted install may have left its Secret with other
    // values. That Secret is immutable, so delete it before writing the new one.
    if (!is_stored)
      TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(secrets.Delete(KeyOf(*packed.values_secret))));
    const absl::Status create_status = secrets.Create(*packed.values_secret).status();
    if (!is_stored || !absl::IsAlreadyExists(create_status)) TRIMTAB_RETURN_IF_ERROR(create_status);
  }
  return is_stored ? absl::OkStatus() : Api<ServicePackage>(client).Create(packed.object).status();
}

}  // namespace

absl::Status InstallPackage(const InstallFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Package package,
                           package::ReadPackage(flags.path, flags.name, flags.version));
  TRIMTAB_ASSIGN_OR_RETURN(const StoredPackage packed, package::Pack(package));
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_RETURN_IF_ERROR(package::CheckCrdsAreCurrent(client));
  Discovery discovery(client);
  TRIMTAB_ASSIGN_OR_RETURN(const ServerVersion server, discovery.Version());
  TRIMTAB_RETURN_IF_ERROR(package::CheckAgainstServer(package, server.minor_version));
  TRIMTAB_ASSIGN_OR_RETURN(const bool is_stored, IsStored(client, package, packed));

  const absl::StatusOr<ServiceBinding> existing_binding = GetBinding(client, package.name);
  TRIMTAB_RETURN_IF_ERROR(IgnoreNotFound(existing_binding.status()));
  const ServiceBinding installed_binding = existing_binding.value_or(ServiceBinding());
  TRIMTAB_RETURN_IF_ERROR(CheckAcceptsSpec(installed_binding, flags.wait && !flags.dry_run));
  const std::string& client_namespace = client.config().namespace_;
  const std::string default_namespace =
      flags.namespace_.empty() ? installed_binding.spec.namespace_.value_or(client_namespace)
                               : client_namespace;
  if (existing_binding.ok() && installed_binding.spec.namespace_ != default_namespace) {
    return absl::InvalidArgumentError(StrCat(
        package.name, " is installed in namespace ", installed_binding.spec.namespace_.value_or(""),
        ", which cannot be changed; uninstall it first, or choose another name with --name"));
  }
  TRIMTAB_ASSIGN_OR_RETURN(const Release release,
                           Release::Create(package, package.name, default_namespace,
                                           std::bind_front(&Discovery::Find, &discovery)));
  ServiceBinding binding = MakeBinding(package, flags, default_namespace);
  binding.spec.attempt = GetNextAttempt(installed_binding, package.version);
  // An earlier rollback may have set spec.timeout, so reset it to the default.
  if (installed_binding.spec.timeout && !binding.spec.timeout)
    binding.spec.timeout = absl::FormatDuration(package::ParseTimeout(flags.timeout));
  binding.status = installed_binding.status;

  // The operator runs the same preflight, but a rejection here happens before any write.
  TRIMTAB_ASSIGN_OR_RETURN(package::OwnershipPolicy policy, MakeOwnershipPolicy(client, binding));
  policy.may_detach_helm = true;
  const absl::StatusOr<package::Preflight> preflight = package::Preflight::Run(
      client, discovery, release, binding, policy, /*should_dry_run_crds=*/flags.dry_run);
  if (!preflight.ok()) {
    return WithMessage(preflight.status(), StrCat(package.name, " ", package.version,
                                                  " is rejected, and nothing was changed:\n  ",
                                                  preflight.status().message()));
  }
  if (flags.dry_run || !is_stored)
    PrintGrant(release, package.name, flags.dry_run ? "Would grant" : "Granting");
  for (const std::string& hook : release.skipped_hooks)
    std::cout << "skip   " << hook << ": it is a test hook, or its event is unknown\n";
  PrintChanges(*preflight, /*should_print_all=*/flags.dry_run);
  PrintRemovals(preflight->removals);
  TRIMTAB_RETURN_IF_ERROR(DetachHelmReleases(client, *preflight, flags.dry_run));
  if (flags.dry_run) {
    std::cout << "Dry run of " << package.name << " " << package.version
              << ": nothing was changed\n";
    return absl::OkStatus();
  }

  TRIMTAB_RETURN_IF_ERROR(ApplyGrant(client, discovery, release, package));
  TRIMTAB_RETURN_IF_ERROR(StorePackage(client, packed, is_stored));
  binding.status = {};
  TRIMTAB_ASSIGN_OR_RETURN(binding, Api<ServiceBinding>(client).Apply(binding));
  if (!flags.wait) {
    std::cout << package.name << ": version " << package.version << " is requested\n";
    return absl::OkStatus();
  }
  absl::Status outcome = WaitForBinding(client, binding);
  if (outcome.ok()) return outcome;
  // Print the rolled-back objects only if status.history has changed. Otherwise, a rollback at the
  // end of the history belongs to an earlier operation.
  const absl::StatusOr<ServiceBinding> current_binding = GetBinding(client, package.name);
  if (current_binding.ok() && current_binding->status.history != installed_binding.status.history)
    PrintRolledBackObjects(*preflight, *current_binding);
  return outcome;
}

absl::Status PrintPackedObjects(const InstallFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Package package,
                           package::ReadPackage(flags.path, flags.name, flags.version));
  TRIMTAB_ASSIGN_OR_RETURN(const StoredPackage packed, package::Pack(package));
  const std::string default_namespace = flags.namespace_.empty() ? "default" : flags.namespace_;
  // A cluster is needed only to look up kinds that another package defines.
  const auto find_resource = [&](std::string_view api_version,
                                 std::string_view kind) -> absl::StatusOr<Resource> {
    const absl::StatusOr<Client> client = Client::Connect(
        {flags.kubeconfig, flags.context, flags.namespace_, ConfigPrecedence::kKubectl});
    if (!client.ok())
      return Annotate(client.status(),
                      StrCat("a cluster is needed to look up ", api_version, " ", kind));
    return Discovery(*client).Find(api_version, kind);
  };
  TRIMTAB_ASSIGN_OR_RETURN(
      const Release release,
      Release::Create(package, package.name, default_namespace, find_resource));
  std::vector<Object> objects = package::BuildGrantObjects(release, package.name, package.version);
  if (packed.values_secret) {
    TRIMTAB_ASSIGN_OR_RETURN(objects.emplace_back(),
                             trimtab::Convert<Object>(*packed.values_secret));
  }
  TRIMTAB_ASSIGN_OR_RETURN(objects.emplace_back(), trimtab::Convert<Object>(packed.object));
  TRIMTAB_ASSIGN_OR_RETURN(objects.emplace_back(), trimtab::Convert<Object>(MakeBinding(
                                                       package, flags, default_namespace)));
  for (const Object& object : objects) {
    TRIMTAB_ASSIGN_OR_RETURN(const std::string yaml, ToYaml(object));
    std::cout << "---\n" << yaml;
  }
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
