#include "status/status_merge.h"

#include <algorithm>
#include <set>

#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

bool HasConditionType(const Json& condition, std::string_view type) {
  return condition["type"].AsString() == type;
}

// Returns `condition` without lastTransitionTime and observedGeneration. StatusWriter sets those
// members itself, so a difference in them is not a conflict.
Json EraseGeneratedMembers(Json condition) {
  condition.Erase("lastTransitionTime");
  condition.Erase("observedGeneration");
  return condition;
}

// Returns whether each condition has a unique type. Old CRDs use status.conditions as a log, with
// repeated or missing types.
bool AreKeyedByType(const Json& conditions) {
  std::set<std::string_view> types;
  return (conditions.is_null() || conditions.is_array()) &&
         std::ranges::all_of(conditions.AsArray(), [&](const Json& condition) {
           return condition["type"].is_string() &&
                  types.insert(condition["type"].AsString()).second;
         });
}

// Implements MergeStatus, and records the first conflict.
class StatusMerger {
 public:
  StatusMerge Run(const Json& base, const Json& edited, const Json& target) && {
    // status.phaseStep is meaningful only in the phase in which it was read. Editing it is a
    // conflict if another client has changed the phase since, which phaseSince reveals.
    if (edited["phaseStep"] != base["phaseStep"] && target["phaseSince"] != base["phaseSince"] &&
        target["phaseSince"] != edited["phaseSince"]) {
      RecordConflict("status.phase");
    }
    Json status = MergeMembers(base, edited, target, "status");
    return {std::move(status), std::move(conflicting_field_)};
  }

 private:
  void RecordConflict(std::string field) {
    if (conflicting_field_.empty()) conflicting_field_ = std::move(field);
  }

  Json MergeMembers(const Json& base, const Json& edited, const Json& target,
                    const std::string& path) {
    Json merged = target.AsMap();
    for (const Json patch = CreateMergePatch(base, edited); const auto& change : patch.AsMap()) {
      const std::string& name = change.first;
      const std::string child_path = StrCat(path, ".", name);
      if (target[name] == base[name] || target[name] == edited[name]) {
        merged.Mutable(name) = edited[name];
      } else if (child_path == "status.conditions" && AreKeyedByType(base[name]) &&
                 AreKeyedByType(edited[name]) && AreKeyedByType(target[name])) {
        MergeConditions(base, edited, merged);
      } else if (target[name].is_map() && edited[name].is_map()) {
        merged.Mutable(name) = MergeMembers(base[name], edited[name], target[name], child_path);
      } else {
        RecordConflict(child_path);
        merged.Mutable(name) = edited[name];
      }
      if (merged[name].is_null()) merged.Erase(name);
    }
    return merged;
  }

  void MergeConditions(const Json& base, const Json& edited, Json& merged) {
    for (const Json& condition : edited["conditions"].AsArray())
      MergeCondition(condition["type"].AsString(), base, edited, merged);
    for (const Json& condition : base["conditions"].AsArray()) {
      const std::string& type = condition["type"].AsString();
      if (GetCondition(edited, type).is_null()) MergeCondition(type, base, edited, merged);
    }
  }

  void MergeCondition(const std::string& type, const Json& base, const Json& edited, Json& merged) {
    const Json& condition = GetCondition(edited, type);
    if (condition == GetCondition(base, type)) return;
    const Json base_condition = EraseGeneratedMembers(GetCondition(base, type));
    const Json edited_condition = EraseGeneratedMembers(condition);
    const Json target_condition = EraseGeneratedMembers(GetCondition(merged, type));
    if (target_condition != base_condition && target_condition != edited_condition)
      RecordConflict(StrCat("status.conditions[", type, "]"));
    if (condition.is_null()) return EraseCondition(merged, type);
    GetOrAddCondition(merged, type) = condition;
  }

  std::string conflicting_field_;
};

}  // namespace

const Json& GetCondition(const Json& status, std::string_view type) {
  static const Json* const kNull = new Json();
  for (const Json& condition : status["conditions"].AsArray()) {
    if (HasConditionType(condition, type)) return condition;
  }
  return *kNull;
}

Json& GetOrAddCondition(Json& status, std::string_view type) {
  Json::Array& conditions = status.Mutable("conditions").MutableArray();
  for (Json& condition : conditions) {
    if (HasConditionType(condition, type)) return condition;
  }
  return conditions.emplace_back();
}

void EraseCondition(Json& status, std::string_view type) {
  if (GetCondition(status, type).is_null()) return;
  Json::Array& conditions = status.Mutable("conditions").MutableArray();
  std::erase_if(conditions,
                [&](const Json& condition) { return HasConditionType(condition, type); });
  if (conditions.empty()) status.Erase("conditions");
}

StatusMerge MergeStatus(const Json& base, const Json& edited, const Json& target) {
  return StatusMerger().Run(base, edited, target);
}

}  // namespace trimtab::runtime_internal
