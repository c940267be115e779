#include "replacement.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {
namespace {

// The server has no cause type for these errors, so they are recognized by their messages.
constexpr auto kImmutablePhrases = std::to_array<std::string_view>(
    {"immutable", "may not change", "cannot change", "can't change", "not be changed",
     "not be updated", "not be modified", "forbidden: updates to"});
constexpr auto kAllocationPhrases = std::to_array<std::string_view>(
    {"already allocated", "already defined", "already in use", "already marked as default"});

bool ContainsAny(std::string_view message, std::span<const std::string_view> phrases) {
  const std::string text = absl::AsciiStrToLower(ToAbslStringView(message));
  return std::ranges::any_of(phrases,
                             [&](std::string_view phrase) { return text.contains(phrase); });
}

// Whether every cause of `error` is an immutable field. With any other cause, the object would be
// deleted and its replacement rejected too.
bool IsImmutabilityError(const absl::Status& error) {
  const meta::v1::Status status = GetServerStatus(error);
  if (status.details->causes.empty()) return ContainsAny(status.message, kImmutablePhrases);
  return std::ranges::all_of(status.details->causes, [](const meta::v1::StatusCause& cause) {
    return ContainsAny(cause.message, kImmutablePhrases);
  });
}

// Returns the cluster IP and the node ports of `service`.
std::vector<Json> ListAllocations(const Json& service) {
  std::vector<Json> values = {service["spec"]["clusterIP"], service["spec"]["healthCheckNodePort"]};
  for (const Json& port : service["spec"]["ports"].AsArray()) values.push_back(port["nodePort"]);
  std::erase_if(values, [](const Json& value) { return value.is_null() || value == "None"; });
  return values;
}

// The server's message can quote a whole pod template, so a long one is reduced to the field's
// path.
absl::Status ShortenRejection(const ApplyPlan& plan, const absl::Status& rejection) {
  const meta::v1::Status status = GetServerStatus(rejection);
  constexpr size_t kMaxMessageBytes = 500;
  if (status.message.size() < kMaxMessageBytes || status.details->causes.empty()) return rejection;
  return WithMessage(rejection, StrCat(plan.item->DescribeWithSource(), ": ",
                                       status.details->causes[0].field, " is immutable"));
}

// Returns the object of `plan` if it may be deleted and recreated, and otherwise `rejection` with a
// remedy.
absl::StatusOr<std::vector<LiveObject>> PlanOwnReplacement(const ApplyPlan& plan,
                                                           const absl::Status& rejection,
                                                           const OwnershipPolicy& policy) {
  const Json& live = plan.live.json;
  std::string keep_reason = GetKeepReason(live, policy.field_manager);
  if (live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete")
    keep_reason = "its claims would be deleted with it";
  if (!keep_reason.empty()) {
    return WithRemedy(rejection,
                      StrCat("the object is not replaced, since ", keep_reason,
                             "; run `trimtab suspend ", policy.binding_name,
                             "`, delete it, repeat this command with --wait=false, and resume"));
  }
  if (policy.may_replace || plan.item->is_job()) return std::vector{plan.live};
  return WithRemedy(rejection, "pass --replace (spec.replace) to delete it and create it again");
}

}  // namespace

bool IsAllocationError(const absl::Status& error) {
  return ContainsAny(ToStdStringView(error.message()), kAllocationPhrases);
}

bool HoldsAllocation(const Json& holder, const Json& declared) {
  const std::vector<Json> allocations = ListAllocations(holder);
  return std::ranges::any_of(ListAllocations(declared), [&](const Json& value) {
    return std::ranges::contains(allocations, value);
  });
}

absl::StatusOr<std::vector<LiveObject>> FindObjectsToReplace(const ApplyPlan& plan,
                                                             const absl::Status& rejection,
                                                             std::span<const RemovalPlan> removals,
                                                             const OwnershipPolicy& policy) {
  const ReleaseItem& item = *plan.item;
  if (IsAllocationError(rejection)) {
    std::vector<LiveObject> holders;
    for (const RemovalPlan& removal : removals) {
      if (!removal.deletes_object() || !removal.live.resource.SameKind(item.resource) ||
          (item.resource.name() == "services" &&
           !HoldsAllocation(removal.live.json, item.configuration.object()))) {
        continue;
      }
      if (!policy.may_replace) {
        return Terminal(WithRemedy(
            rejection, StrCat("pass --replace (spec.replace) to delete ",
                              DescribeEntry(removal.entry), ", which this version drops, first")));
      }
      holders.push_back(removal.live);
    }
    if (!holders.empty()) return holders;
  }
  if (!plan.live.exists() || !IsTerminal(rejection)) return rejection;
  if (IsDataKind(item.entry())) {
    return WithRemedy(rejection,
                      StrCat("a ", item.resource.kind, " is never replaced, since it holds data; ",
                             "install a version that declares it with its current spec"));
  }
  if (!IsImmutabilityError(rejection)) return rejection;
  return PlanOwnReplacement(plan, ShortenRejection(plan, rejection), policy);
}

}  // namespace trimtab::package
