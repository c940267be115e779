#include "report.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "absl/strings/str_join.h"
#include "trimtab/api/text.h"

namespace trimtab::cmd {
namespace {

// Appends to `paths` the paths under `path` at which `before` and `after` differ.
void AddDifferences(const Json& before, const Json& after, const std::string& path,
                    std::vector<std::string>& paths) {
  if (before == after) return;
  if (before.is_map() && after.is_map()) {
    const Json patch = CreateMergePatch(before, after);
    for (const auto& [name, change] : patch.AsMap())
      AddDifferences(before[name], after[name], StrCat(path, ".", name), paths);
  } else if (before.is_array() && before.AsArray().size() == after.AsArray().size()) {
    for (size_t i = 0; i < before.AsArray().size(); ++i) {
      AddDifferences(before.AsArray()[i], after.AsArray()[i], StrCat(path, "[", i, "]"), paths);
    }
  } else if (path != ".metadata.generation" && !path.ends_with(kIntentAnnotation)) {
    paths.push_back(path);
  }
}

std::string DescribeChangedFields(const package::Preflight::Change& change) {
  constexpr size_t kMaxShownCount = 4;
  const package::LiveObject& live = change.plan.live;
  if (!live.exists() || change.dry_run_result == nullptr) return "";
  std::vector<std::string> paths;
  AddDifferences(live.record->ToJson(live.resource).value_or(Json()),
                 change.dry_run_result->ToJson(live.resource).value_or(Json()), "", paths);
  if (paths.size() > kMaxShownCount) {
    paths[kMaxShownCount] = StrCat("and ", paths.size() - kMaxShownCount, " more");
    paths.resize(kMaxShownCount + 1);
  }
  return StrCat(paths.empty() ? "" : ": ", absl::StrJoin(paths, ", "));
}

}  // namespace

void PrintChanges(const package::Preflight& preflight, bool should_print_all) {
  // The index is an ApplyPlan::Action.
  constexpr std::array kActionLabels = {"", "create ", "change ", "adopt  "};
  for (const auto& change : preflight.changes) {
    const std::string object_name = package::DescribeEntry(change.plan.item->entry());
    if (change.replaces_object) {
      std::cout << "replace " << object_name << '\n';
    } else if (change.plan.item->hook) {
      std::cout << "hook   " << object_name << '\n';
    } else if (should_print_all) {
      std::cout << kActionLabels[static_cast<size_t>(change.plan.action)] << object_name
                << DescribeChangedFields(change) << '\n';
    }
  }
  for (const package::InventoryEntry& entry : preflight.shared_crds) {
    std::cout << "share  " << package::DescribeEntry(entry)
              << ": the installed definition has all its versions and fields, and is not changed\n";
  }
}

void PrintRolledBackObjects(const package::Preflight& preflight,
                            const v1alpha1::ServiceBinding& binding) {
  const auto& history = binding.status.history;
  if (history.empty() || history.back().action != "Rollback") return;
  for (const auto& change : preflight.changes) {
    if (change.plan.item->hook) continue;
    const package::InventoryEntry entry = change.plan.item->entry();
    const auto inventory_entry = std::ranges::find_if(
        binding.status.inventory, std::bind_front(package::IsSameObject, entry));
    if (inventory_entry == binding.status.inventory.end()) {
      std::cout << "The rollback left no " << package::DescribeEntry(entry) << '\n';
    } else if (inventory_entry->kept == true) {
      std::cout << "The rollback kept " << package::DescribeEntry(entry) << '\n';
    }
  }
}

void PrintRemovals(const std::vector<package::RemovalPlan>& removals) {
  for (const package::RemovalPlan& removal : removals) {
    if (removal.deletes_object()) {
      std::cout << "prune  " << package::DescribeEntry(removal.entry) << '\n';
    } else if (!removal.keep_reason.empty()) {
      std::cout << "keep   " << package::DescribeEntry(removal.entry) << ": " << removal.keep_reason
                << '\n';
    }
  }
}

}  // namespace trimtab::cmd
