#include "operator_client.h"

#include "absl/strings/str_join.h"
#include "package/timeout.h"
#include "trimtab/api/conditions.h"
#include "trimtab/base/log.h"
#include "trimtab/client/discovery.h"
#include "trimtab/client/errors.h"

namespace trimtab::cmd {
namespace {

// How long the operator has to acknowledge a request. A standby takes over from a lost leader
// within 15 s.
constexpr absl::Duration kResponseTimeout = absl::Seconds(20);
constexpr absl::Duration kPollInterval = absl::Milliseconds(25);

}  // namespace

absl::StatusOr<Client> ConnectToTrimtab(const CommonFlags& flags) {
  InitLogging();
  TRIMTAB_ASSIGN_OR_RETURN(const Client client,
                           Client::Connect({flags.kubeconfig, flags.context, flags.namespace_,
                                            ConfigPrecedence::kKubectl}));
  Discovery discovery(client);
  for (const char* kind : {"ServicePackage", "ServiceBinding", "ServiceInstance"}) {
    const absl::Status discovery_status = discovery.Find("trimtab.dev/v1alpha1", kind).status();
    if (!absl::IsUnimplemented(discovery_status)) TRIMTAB_RETURN_IF_ERROR(discovery_status);
    if (discovery_status.ok()) continue;
    return absl::FailedPreconditionError(
        StrCat("the cluster at ", client.config().server, " lacks Trimtab's CRD for ", kind,
               "; install the CRDs with `kubectl apply --server-side -f manifests/crds`"));
  }
  return client.WithFieldManager("trimtab-cli");
}

absl::StatusOr<ServiceBinding> GetBinding(const Client& client, const std::string& name) {
  absl::StatusOr<ServiceBinding> binding = Api<ServiceBinding>(client).Get({.name = name});
  if (!absl::IsNotFound(binding.status())) return binding;
  return absl::NotFoundError(
      StrCat("no package is installed as \"", name, "\"; `trimtab list` shows those that are"));
}

absl::Status CheckNotSuspended(const ServiceBinding& binding) {
  if (!package::IsSuspended(binding)) return absl::OkStatus();
  const std::string& name = binding.metadata.name;
  return absl::FailedPreconditionError(
      StrCat(name, " is suspended; run `trimtab resume ", name, "` first"));
}

absl::Status CheckAcceptsSpec(const ServiceBinding& binding, bool should_wait) {
  if (const absl::Status error = CheckNotSuspended(binding); should_wait && !error.ok())
    return WithMessage(error, StrCat(error.message(), ", or pass --wait=false to start on resume"));
  if (!binding.metadata.deletion_timestamp) return absl::OkStatus();
  const std::string& name = binding.metadata.name;
  return absl::FailedPreconditionError(StrCat(
      name, " is being uninstalled: ",
      binding.status.message.value_or("wait for the uninstall to finish"),
      "; to keep its objects, run `trimtab uninstall ", name, " --orphan` and install it again"));
}

absl::StatusOr<package::OwnershipPolicy> MakeOwnershipPolicy(const Client& client,
                                                             const ServiceBinding& binding) {
  auto policy = package::OwnershipPolicy::ForBinding(binding);
  TRIMTAB_ASSIGN_OR_RETURN(auto bindings, Api<ServiceBinding>(client).List());
  for (ServiceBinding& other_binding : bindings.items)
    policy.all_bindings.push_back(std::make_shared<ServiceBinding>(std::move(other_binding)));
  return policy;
}

std::optional<int64_t> GetNextAttempt(const ServiceBinding& binding, const std::string& version) {
  const v1alpha1::ServiceBindingStatus& status = binding.status;
  const bool has_failed =
      status.phase == "Failed" || (status.phase == "Running" && status.version != version);
  if (binding.spec.version != version || !has_failed) return binding.spec.attempt;
  return binding.spec.attempt.value_or(1) + 1;
}

std::optional<std::string> FormatTimeout(const CommonFlags& flags) {
  if (flags.timeout.empty()) return std::nullopt;
  return absl::FormatDuration(
      absl::Trunc(package::ParseTimeout(flags.timeout), absl::Milliseconds(1)));
}

ProgressReporter::ProgressReporter(std::string object_name, absl::Duration timeout)
    : object_name_(std::move(object_name)),
      deadline_(Cancellation().WithTimeout(timeout)),
      response_deadline_(deadline_.WithTimeout(kResponseTimeout)) {}

absl::Status ProgressReporter::ReportAndSleep(bool is_observed,
                                              const std::optional<std::string>& phase,
                                              const std::optional<std::string>& message) {
  if (!is_observed && response_deadline_.cancelled()) {
    return absl::UnavailableError(
        StrCat("no operator has responded about ", object_name_,
               "; start one with `trimtab run`, or deploy it with `kubectl apply -k manifests`. "
               "The request is stored, and the operator will process it when it starts"));
  }
  const std::string line = StrCat(phase.value_or(""), message ? ": " : "", message.value_or(""));
  if (is_observed && line != last_line_ && (message || !last_line_.starts_with(line))) {
    std::cout << object_name_ << ": " << line << '\n' << std::flush;
    last_line_ = line;
  }
  if (is_observed && deadline_.cancelled()) {
    return absl::DeadlineExceededError(StrCat("timed out waiting, but the operator continues; ",
                                              object_name_, " is ", last_line_));
  }
  return Cancellation().Sleep(kPollInterval);
}

absl::Status WaitForBinding(const Client& client, const ServiceBinding& requested_binding) {
  const std::string& name = requested_binding.metadata.name;
  // The operator enforces spec.timeout. The client's timeout covers that and a subsequent rollback.
  const absl::Duration timeout = package::ParseTimeout(requested_binding.spec.timeout);
  for (ProgressReporter progress(name, 2 * timeout + absl::Seconds(10));;) {
    TRIMTAB_ASSIGN_OR_RETURN(const ServiceBinding binding, GetBinding(client, name));
    const v1alpha1::ServiceBindingStatus& status = binding.status;
    const bool is_observed = status.attempted_generation >= requested_binding.metadata.generation;
    const bool is_running = status.phase == "Running";
    const bool has_succeeded = is_running && status.version == requested_binding.spec.version;
    if (!is_observed || (!is_running && status.phase != "Failed") ||
        (has_succeeded && !IsConditionTrue(status.conditions, "Ready"))) {
      TRIMTAB_RETURN_IF_ERROR(progress.ReportAndSleep(is_observed, status.phase, status.message));
      continue;
    }
    if (has_succeeded) {
      std::cout << name << ": Running at version " << requested_binding.spec.version << '\n';
      return absl::OkStatus();
    }
    std::string failure_message = status.message.value_or("");
    for (const auto& entry : status.history) {
      if (entry.version == requested_binding.spec.version && entry.message)
        failure_message = *entry.message;
    }
    std::string state_message =
        "The applied objects are kept, and the binding becomes Running once the cause is removed";
    if (is_running) {
      state_message = StrCat("Version ", status.version.value_or(""), " is running");
    } else if (status.target_version != requested_binding.spec.version) {
      state_message = StrCat("The rollback to ", status.target_version.value_or(""),
                             " failed too: ", status.message.value_or(""));
    }
    return absl::FailedPreconditionError(StrCat(name, " ", requested_binding.spec.version,
                                                " failed: ", failure_message, "\n", state_message));
  }
}

}  // namespace trimtab::cmd
