// `trimtab instance create` and `trimtab instance delete`.

#include <algorithm>

#include "absl/strings/str_split.h"
#include "operator_client.h"
#include "package/timeout.h"
#include "serviceinstance.h"
#include "trimtab/api/conditions.h"
#include "trimtab/api/files.h"
#include "usage_error.h"

namespace trimtab::cmd {
namespace {

using v1alpha1::ServiceInstance;

// Returns the contents of the --values file, with each --set assignment applied.
absl::StatusOr<Json> LoadValues(const InstanceFlags& flags) {
  absl::StatusOr<Json> values = Json();
  if (!flags.values_file.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(const std::string text, ReadFile(flags.values_file));
    values = ParseYaml(text);
    if (values.ok() && !values->is_null() && !values->is_map())
      values = absl::InvalidArgumentError("the values must be a map");
    TRIMTAB_RETURN_IF_ERROR(Annotate(values.status(), flags.values_file));
  }
  for (const std::string& assignment : flags.value_overrides) {
    const size_t separator_index = assignment.find('=');
    const std::vector<std::string> keys =
        absl::StrSplit(assignment.substr(0, separator_index), '.');
    if (separator_index == std::string::npos || std::ranges::contains(keys, "")) {
      return MarkUsageError(
          absl::InvalidArgumentError(StrCat("--set ", assignment, ": expected KEY=VALUE")));
    }
    const std::string text = assignment.substr(separator_index + 1);
    // A value is parsed as YAML if it starts with a quote or a bracket, or round-trips exactly,
    // like 3 or true. So 1.10, 007 and "a: b" remain strings.
    absl::StatusOr<Json> value = ParseYaml(text);
    if (text.find_first_of("\"'[{") == 0) {
      TRIMTAB_RETURN_IF_ERROR(
          MarkUsageError(Annotate(value.status(), StrCat("--set ", assignment))));
    } else if (!value.ok() || value->Dump() != text) {
      value = Json(text);
    }
    Json* target = &*values;
    for (const std::string& key : keys) target = &target->Mutable(key);
    *target = *std::move(value);
  }
  return values;
}

}  // namespace

absl::Status CreateInstance(const InstanceFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(Json values, LoadValues(flags));
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  TRIMTAB_RETURN_IF_ERROR(GetBinding(client, flags.binding).status());
  ServiceInstance instance{
      .metadata = {.name = flags.name},
      .spec = {
          .binding = flags.binding, .timeout = FormatTimeout(flags), .values = std::move(values)}};
  if (!flags.kind.empty()) instance.spec.kind = flags.kind;
  if (flags.adopt) instance.spec.adopt = true;
  const Api<ServiceInstance> api(client);
  TRIMTAB_ASSIGN_OR_RETURN(instance, api.Apply(instance));
  const int64_t generation = instance.metadata.generation;
  for (ProgressReporter progress(flags.name,
                                 package::ParseTimeout(instance.spec.timeout) + absl::Seconds(10));
       flags.wait;) {
    const auto& status = instance.status;
    const bool is_observed = status.observed_generation >= generation;
    if (is_observed && status.phase == "Failed") {
      return absl::FailedPreconditionError(
          StrCat(flags.name, " failed: ", status.message.value_or("")));
    }
    if (is_observed && status.phase == "Running" && IsConditionTrue(status.conditions, "Ready"))
      break;
    TRIMTAB_RETURN_IF_ERROR(progress.ReportAndSleep(is_observed, status.phase, status.message));
    TRIMTAB_ASSIGN_OR_RETURN(instance, api.Get(KeyOf(instance)));
  }
  std::cout << flags.name << (flags.wait ? ": Running\n" : ": the instance is requested\n");
  return absl::OkStatus();
}

absl::Status DeleteInstance(const CommonFlags& flags) {
  TRIMTAB_ASSIGN_OR_RETURN(const Client client, ConnectToTrimtab(flags));
  const Api<ServiceInstance> api(client);
  TRIMTAB_ASSIGN_OR_RETURN(const ServiceInstance instance, api.Get({.name = flags.name}));
  TRIMTAB_RETURN_IF_ERROR(
      IgnoreNotFound(api.Delete(KeyOf(instance), {.uid = instance.metadata.uid})));
  if (flags.wait)
    TRIMTAB_RETURN_IF_ERROR(
        WaitForDeletion(client, instance, package::ParseTimeout(flags.timeout)));
  std::cout << flags.name << (flags.wait ? ": deleted\n" : ": the deletion is requested\n");
  return absl::OkStatus();
}

}  // namespace trimtab::cmd
