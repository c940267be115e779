// Requests to the operator, which the command makes only through its custom resources.

#ifndef TRIMTAB_CMD_PACKAGES_OPERATOR_CLIENT_H_
#define TRIMTAB_CMD_PACKAGES_OPERATOR_CLIENT_H_

#include <iostream>
#include <optional>
#include <string>

#include "commands.h"
#include "package/plan.h"
#include "trimtab/api/text.h"
#include "trimtab/client/api.h"

namespace trimtab::cmd {

using v1alpha1::ServiceBinding;

// Connects to the cluster that `flags` selects, and checks that it has Trimtab's CRDs.
absl::StatusOr<Client> ConnectToTrimtab(const CommonFlags& flags);

// Reads the binding `name`. The message of a NotFound error suggests `trimtab list`.
absl::StatusOr<ServiceBinding> GetBinding(const Client& client, const std::string& name);

absl::Status CheckNotSuspended(const ServiceBinding& binding);

// Fails while the binding is being deleted. The operator does not act on a suspended binding's new
// spec, so this also fails for a suspended binding if `should_wait`.
absl::Status CheckAcceptsSpec(const ServiceBinding& binding, bool should_wait);

// Returns the policy that the operator uses for `binding`, with the bindings currently on the
// server.
absl::StatusOr<package::OwnershipPolicy> MakeOwnershipPolicy(const Client& client,
                                                             const ServiceBinding& binding);

// Returns the spec.attempt for a request of `version`. It is incremented if that request has
// failed, since only a spec change starts a retry.
std::optional<int64_t> GetNextAttempt(const ServiceBinding& binding, const std::string& version);

// Returns --timeout in the CRDs' duration format, or nullopt if the flag is not set.
std::optional<std::string> FormatTimeout(const CommonFlags& flags);

// Prints each new phase and message of an object that the operator is working on.
class ProgressReporter {
 public:
  ProgressReporter(std::string object_name, absl::Duration timeout);

  // Prints any change, and sleeps for one poll interval. Fails when the timeout expires, or if
  // `is_observed` (the operator has seen the request) is still false after 20 s.
  absl::Status ReportAndSleep(bool is_observed, const std::optional<std::string>& phase,
                              const std::optional<std::string>& message);

 private:
  const std::string object_name_;
  const Cancellation deadline_;
  const Cancellation response_deadline_;
  std::string last_line_;
};

// Waits until the operator has finished with the spec of `requested_binding`. Returns an error
// unless the binding then runs that version.
absl::Status WaitForBinding(const Client& client, const ServiceBinding& requested_binding);

// Polls until `deleted_object` no longer exists, and prints its progress. `T` is ServiceBinding or
// ServiceInstance. Stops waiting if `check` returns an error for the current object.
template <class T>
absl::Status WaitForDeletion(
    const Client& client, const T& deleted_object, absl::Duration timeout,
    const std::type_identity_t<std::function<absl::Status(const T&)>>& check = nullptr) {
  for (ProgressReporter progress(deleted_object.metadata.name, timeout);;) {
    const absl::StatusOr<T> object = Api<T>(client).Get(KeyOf(deleted_object));
    if (!object.ok() || object->metadata.uid != deleted_object.metadata.uid)
      return IgnoreNotFound(object.status());
    if (check) TRIMTAB_RETURN_IF_ERROR(check(*object));
    TRIMTAB_RETURN_IF_ERROR(progress.ReportAndSleep(object->status.phase == "Deleting",
                                                    object->status.phase, object->status.message));
  }
}

}  // namespace trimtab::cmd

#endif  // TRIMTAB_CMD_PACKAGES_OPERATOR_CLIENT_H_
