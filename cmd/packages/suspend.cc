// `trimtab suspend` and `trimtab resume`.

#include "operator_client.h"
#include "package/release.h"
#include "package/timeout.h"

namespace trimtab::cmd {
namespace {

absl::Status SetSuspended(const CommonFlags& flags, bool is_suspended) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_ASSIGN_OR_RETURN(ServiceBinding binding, GetBinding(client, flags.name));
  Json patch;
  patch.Mutable("metadata").Mutable("annotations").Mutable(package::kSuspendedAnnotation) =
      is_suspended ? Json("true") : Json();
  TRIMTAB_ASSIGN_OR_RETURN(binding,
                           Api<ServiceBinding>(client).Patch(KeyOf(binding), Patch::Merge(patch)));
  // Wait until the operator acknowledges the change, because until then a drift repair may still be
  // writing the package's objects.
  for (ProgressReporter progress(flags.name, package::ParseTimeout(flags.timeout));
       flags.wait && (binding.status.reason == "Suspended") != is_suspended;) {
    TRIMTAB_RETURN_IF_ERROR(
        progress.ReportAndSleep(/*is_observed=*/false, std::nullopt, std::nullopt));
    TRIMTAB_ASSIGN_OR_RETURN(binding, GetBinding(client, flags.name));
  }
  std::cout << flags.name
            << (is_suspended
                    ? ": suspended; nothing is repaired until `trimtab resume " + flags.name + "`\n"
                    : ": resumed\n");
  return absl::OkStatus();
}

}  // namespace

absl::Status SuspendPackage(const CommonFlags& flags) {
  return SetSuspended(flags, /*is_suspended=*/true);
}
absl::Status ResumePackage(const CommonFlags& flags) {
  return SetSuspended(flags, /*is_suspended=*/false);
}

}  // namespace trimtab::cmd
