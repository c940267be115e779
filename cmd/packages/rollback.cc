// `trimtab rollback`.

#include <ranges>

#include "operator_client.h"
#include "package/storage.h"
#include "report.h"
#include "trimtab/client/errors.h"

namespace trimtab::cmd {
namespace {

absl::StatusOr<std::string> SelectRollbackVersion(const ServiceBinding& binding,
                                                  const std::string& requested_version) {
  const v1alpha1::ServiceBindingStatus& status = binding.status;
  // If no version is requested, an unfinished rollback is retried, and an unfinished upgrade is
  // rolled back to the last version that ran.
  if (requested_version.empty() && status.version && status.version != binding.spec.version)
    return package::IsRollback(status, binding.spec.version) ? binding.spec.version
                                                             : *status.version;
  for (const auto& entry : std::views::reverse(status.history)) {
    const bool is_match = requested_version.empty() ? entry.version != status.version
                                                    : entry.version == requested_version;
    if (is_match && entry.outcome == "Succeeded") return entry.version;
  }
  return absl::FailedPreconditionError(
      StrCat(binding.metadata.name, " has never run ",
             requested_version.empty() ? "another version" : requested_version,
             "; see `trimtab history ", binding.metadata.name, "`"));
}

// Prints the objects that a rollback to `version` prunes or keeps. Fails if `version` is no longer
// stored.
absl::Status PrintPrunedObjects(const Client& client, const ServiceBinding& binding,
                                const std::string& version) {
  const auto stored_package = Api<v1alpha1::ServicePackage>(client).Get(
      {.name = package::GetStoredName(binding.spec.package, version)});
  if (absl::IsNotFound(stored_package.status()))
    return WithRemedy(stored_package.status(),
                      StrCat("install or apply version ", version, " again"));
  TRIMTAB_RETURN_IF_ERROR(stored_package.status());
  TRIMTAB_ASSIGN_OR_RETURN(const auto values_secret,
                           package::ReadValuesSecret(client, *stored_package));
  TRIMTAB_ASSIGN_OR_RETURN(const package::Package package,
                           package::Unpack({*stored_package, values_secret}));
  Discovery discovery(client);
  TRIMTAB_ASSIGN_OR_RETURN(const package::Release release,
                           package::Release::Create(package, binding.metadata.name,
                                                    binding.spec.namespace_.value_or("default"),
                                                    std::bind_front(&Discovery::Find, &discovery)));
  TRIMTAB_ASSIGN_OR_RETURN(
      const auto removals,
      package::PlanRemovals(client, discovery, &release, binding.status.inventory,
                            package::OwnershipPolicy::ForBinding(binding)));
  PrintRemovals(removals);
  return absl::OkStatus();
}

}  // namespace

absl::Status RollBackPackage(const RollbackFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_ASSIGN_OR_RETURN(ServiceBinding binding, GetBinding(client, flags.name));
  TRIMTAB_ASSIGN_OR_RETURN(const std::string version,
                           SelectRollbackVersion(binding, flags.version));
  TRIMTAB_RETURN_IF_ERROR(CheckAcceptsSpec(binding, flags.wait));
  TRIMTAB_RETURN_IF_ERROR(PrintPrunedObjects(client, binding, version));
  Json spec = Json::Map{{"version", version},
                        {"replace", flags.replace ? Json(true) : Json()},
                        {"noHooks", flags.no_hooks ? Json(true) : Json()}};
  if (const auto attempt = GetNextAttempt(binding, version)) spec.Mutable("attempt") = *attempt;
  if (const auto timeout = FormatTimeout(flags)) spec.Mutable("timeout") = *timeout;
  TRIMTAB_ASSIGN_OR_RETURN(binding, Api<ServiceBinding>(client).Patch(
                                        KeyOf(binding), Patch::Merge(Json::Map{{"spec", spec}})));
  if (flags.wait) return WaitForBinding(client, binding);
  std::cout << flags.name << ": version " << version << " is requested\n";
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
