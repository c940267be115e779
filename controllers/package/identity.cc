#include "identity.h"

#include <algorithm>

#include "trimtab/api/text.h"
#include "trimtab/queue/result.h"

namespace trimtab::package {
namespace {

// This text is stored in status.history, where WasRejectedAsUnrelated looks for it. Do not change
// it.
constexpr std::string_view kUnrelatedPhrase = "the package installed under it looks unrelated";

// Whether `live` has every value of `declared`, and possibly defaults.
bool IncludesValues(const Json& live, const Json& declared) {
  if (declared.is_array())
    return std::ranges::equal(live.AsArray(), declared.AsArray(), IncludesValues);
  if (!declared.is_map()) return live == declared;
  return std::ranges::all_of(declared.AsMap(), [&](const auto& member) {
    return IncludesValues(live[member.first], member.second);
  });
}

// Whether `release` has an object with the kind, namespace and spec of the dropped object `entry`.
bool IsRenamed(const InventoryEntry& entry, const Release& release,
               std::span<const RemovalPlan> removals) {
  const auto removal = std::ranges::find(removals, entry, &RemovalPlan::entry);
  return removal != removals.end() &&
         std::ranges::any_of(release.items, [&](const ReleaseItem& item) {
           const Json& spec = item.configuration.object()["spec"];
           return item.resource.kind == entry.kind && item.entry().namespace_ == entry.namespace_ &&
                  !spec.AsMap().empty() && IncludesValues(removal->live.json["spec"], spec);
         });
}

}  // namespace

absl::Status CheckIdentity(const Release& release, const v1alpha1::ServiceBinding& binding,
                           std::span<const RemovalPlan> removals) {
  if (binding.spec.name_inferred != true || HasRunVersion(binding.status, binding.spec.version))
    return absl::OkStatus();
  // Unrelated products can share namespaces and CRDs, so namespaces are never compared, and CRDs
  // only if the inventory has nothing else.
  std::vector<InventoryEntry> compared_entries;
  for (const Stage last_ignored_stage : {Stage::kCrds, Stage::kNamespaces}) {
    if (!compared_entries.empty()) break;
    std::ranges::copy_if(binding.status.inventory, std::back_inserter(compared_entries),
                         [&](const auto& entry) {
                           return entry.kept != true && GetStage(entry) > last_ignored_stage;
                         });
  }
  bool has_workload = false;
  size_t retained_count = 0;
  const InventoryEntry* dropped_example = nullptr;
  for (const InventoryEntry& entry : compared_entries) {
    const bool is_workload = entry.api_version == "apps/v1";
    const bool is_retained = release.Contains(entry) || IsRenamed(entry, release, removals);
    if (is_workload && is_retained) return absl::OkStatus();
    has_workload = has_workload || is_workload;
    retained_count += is_retained ? 1 : 0;
    if (!is_retained && (dropped_example == nullptr || is_workload)) dropped_example = &entry;
  }
  if (dropped_example == nullptr ||
      2 * retained_count >= compared_entries.size() + (has_workload ? 1 : 0))
    return absl::OkStatus();
  const std::string& name = binding.metadata.name;
  return Terminal(absl::FailedPreconditionError(StrCat(
      "the name \"", name, "\" comes from the path, and ", kUnrelatedPhrase, ": ",
      compared_entries.size() - retained_count, " of its ", compared_entries.size(),
      " objects, such as ", DescribeEntry(*dropped_example),
      ", are not in this one; choose another name with --name, or confirm the upgrade with --name ",
      name)));
}

bool WasRejectedAsUnrelated(const v1alpha1::ServiceBinding& binding) {
  const auto& history = binding.status.history;
  return binding.spec.name_inferred == true && !history.empty() &&
         history.back().version == binding.spec.version &&
         history.back().message.value_or("").contains(kUnrelatedPhrase);
}

}  // namespace trimtab::package
