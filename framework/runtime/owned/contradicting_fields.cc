#include "owned/contradicting_fields.h"

#include <algorithm>

#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/client/errors.h"

namespace trimtab::runtime_internal {
namespace {

// Limits the number of dry runs of one repair.
constexpr size_t kMaxCandidateCount = 64;

// A member or list item of the live object that an apply would keep.
struct UndeclaredField {
  FieldPath path;
  // The parent's path as in a validation error, without indexes: "spec.containers[]".
  std::string parent;
  std::string name;  // The name is empty for a list item.
  bool has_owner = false;
  bool has_missing_sibling = false;  // A declared member or item of `parent` is absent.
};

// Approximates the object that a server-side apply of `declared` to `live` would produce, without
// the fields at `removed_paths`. An inexact result is harmless, since it is sent only as a dry run.
class MergeSimulation {
 public:
  MergeSimulation(const Json& declared, const Json& live, const ManagedFields& managed_fields,
                  const std::set<FieldPath>& removed_paths)
      : removed_paths_(removed_paths),
        result_(Merge(declared, live,
                      {managed_fields.own_fields(), managed_fields.GetForeignFields()})) {}

  const Json& result() const { return result_; }
  const std::vector<UndeclaredField>& undeclared_fields() const { return undeclared_fields_; }

 private:
  // A position in the object, with this manager's and the other managers' field sets at that
  // position.
  struct Node {
    Node GetChild(const std::string& node_name, std::string child_location) const {
      FieldPath child_path = path;
      child_path.push_back(node_name);
      return {own_fields[node_name], foreign_fields[node_name], std::move(child_path),
              std::move(child_location)};
    }

    const Json& own_fields;
    const Json& foreign_fields;
    FieldPath path{};
    std::string location{};
  };

  Json Merge(const Json& declared, const Json& live, const Node& node) {
    if (declared.is_map() && live.is_map()) return MergeMembers(declared, live, node);
    return declared.is_array() ? MergeItems(declared.AsArray(), live.AsArray(), node) : declared;
  }

  Json MergeMembers(const Json& declared, const Json& live, const Node& node) {
    const auto get_child = [&](const std::string& name) {
      return node.GetChild(MakeMemberName(name),
                           StrCat(node.location, node.location.empty() ? "" : ".", name));
    };
    Json merged = Json::Map();
    bool has_missing_member = false;
    for (const auto& [name, value] : declared.AsMap()) {
      merged.Mutable(name) = Merge(value, live[name], get_child(name));
      has_missing_member = has_missing_member || !live.contains(name);
    }
    for (const auto& [name, value] : live.AsMap()) {
      if (!declared.contains(name) &&
          RecordIfRetained(node, get_child(name), name, has_missing_member))
        merged.Mutable(name) = value;
    }
    return merged;
  }

  Json MergeItems(const Json::Array& declared, Json::Array live, const Node& node) {
    Json all_fields = node.own_fields;
    AddFields(node.foreign_fields, all_fields);
    const ListItemIndex index(all_fields);
    if (index.size() == 0) return declared;
    const auto get_child = [&](const Json& item) {
      return node.GetChild(index.GetNodeName(item), node.location + "[]");
    };
    Json::Array merged;
    bool has_missing_item = false;
    for (const Json& item : declared) {
      const auto live_item = std::ranges::find_if(
          live, [&](const Json& candidate) { return index.CanIdentify(item, candidate); });
      has_missing_item = has_missing_item || live_item == live.end();
      merged.push_back(live_item == live.end() ? item
                                               : Merge(item, *live_item, get_child(*live_item)));
      if (live_item != live.end()) live.erase(live_item);
    }
    for (const Json& item : live) {
      if (RecordIfRetained(node, get_child(item), "", has_missing_item)) merged.push_back(item);
    }
    return merged;
  }

  // Returns whether an apply keeps the undeclared field `child`, and records the field if so.
  bool RecordIfRetained(const Node& parent, const Node& child, const std::string& name,
                        bool has_missing_sibling) {
    if ((!child.own_fields.is_null() && child.foreign_fields.is_null()) ||
        removed_paths_.contains(child.path))
      return false;
    undeclared_fields_.push_back(
        {child.path, parent.location, name, !child.foreign_fields.is_null(), has_missing_sibling});
    return true;
  }

  const std::set<FieldPath>& removed_paths_;
  std::vector<UndeclaredField> undeclared_fields_;
  const Json result_;
};

// Returns the field path of `cause` without list indexes. For a oneOf violation, the server gives
// the path only in the message, in quotes.
std::string GetCauseLocation(const meta::v1::StatusCause& cause) {
  std::string_view field = cause.field;
  if (const size_t end = cause.message.find("\" must validate"); end != std::string::npos) {
    const size_t start = cause.message.rfind('"', end - 1) + 1;
    field = std::string_view(cause.message).substr(start, end - start);
  }
  std::string location;
  for (const char c : field) {
    if (!location.ends_with('[') || c == ']') location += c;
  }
  return location;
}

// Returns whether removing `field` might resolve the validation error `cause`. Returns false for an
// exceeded size limit, and for a value that is out of range of another one, such as a request above
// a limit, since those must not remove another manager's data. `is_drift` means that this
// configuration was applied before, so another client's edit made the apply invalid.
bool CanExplain(const UndeclaredField& field, const meta::v1::StatusCause& cause, bool is_drift) {
  const bool is_forbidden = cause.reason == "FieldValueForbidden";
  if (!is_forbidden && cause.reason != "FieldValueDuplicate" &&
      cause.reason != "FieldValueRequired" && cause.reason != "FieldValueInvalid") {
    return false;
  }
  // A ConfigMap key may be in `data` or in `binaryData`, but not in both.
  if (cause.message.contains("duplicate of key present in"))
    return (field.parent == "data" || field.parent == "binaryData") &&
           cause.field.ends_with(StrCat("[", field.name, "]"));
  if (field.parent.empty() || field.parent.starts_with("metadata")) return false;
  const std::string location = GetCauseLocation(cause);
  if (field.name.empty())
    return field.has_missing_sibling && location.starts_with(field.parent + "[]");
  if (location == field.parent) return true;
  if (!location.starts_with(field.parent + ".")) return false;
  const std::string relative_path = location.substr(field.parent.size() + 1);
  if (relative_path.substr(0, relative_path.find_first_of(".[")) == field.name) return true;
  return !relative_path.contains('.') &&
         (is_forbidden || !field.has_owner || (is_drift && field.has_missing_sibling));
}

}  // namespace

absl::StatusOr<ContradictingFields> FindContradictingFields(const RawApi& api,
                                                            const ApplyConfiguration& configuration,
                                                            const Json& live,
                                                            const ManagedFields& managed_fields,
                                                            const absl::Status& rejection) {
  const bool is_drift =
      live["metadata"]["annotations"][kIntentAnnotation] == configuration.digest();
  const meta::v1::Status status = GetServerStatus(rejection);
  std::set<FieldPath> removed_paths;
  Json declared = configuration.object();
  // Declares both maps of a ConfigMap, so that each of their keys is a separate candidate.
  for (const char* name : {"data", "binaryData"}) {
    if (live["kind"] == "ConfigMap" && live.contains(name)) declared.Mutable(name).MutableMap();
  }
  const auto simulate = [&] {
    return MergeSimulation(declared, live, managed_fields, removed_paths);
  };
  for (const MergeSimulation simulation = simulate();
       const auto& field : simulation.undeclared_fields()) {
    if (std::ranges::any_of(status.details->causes, [&](const meta::v1::StatusCause& cause) {
          return CanExplain(field, cause, is_drift);
        })) {
      removed_paths.insert(field.path);
    }
  }
  if (removed_paths.empty() || removed_paths.size() > kMaxCandidateCount) return rejection;

  const auto send_dry_run = [&] {
    Json patch = CreateMergePatch(live, simulate().result());
    patch.Mutable("metadata").Mutable("resourceVersion") = live["metadata"]["resourceVersion"];
    return api.Patch(configuration.key(), Patch::Merge(patch), {.dry_run = true});
  };
  absl::StatusOr<RawObject> accepted_result = send_dry_run();
  if (!accepted_result.ok())
    return IsConflict(accepted_result.status()) ? accepted_result.status() : rejection;
  // Restores each field whose removal the server does not require.
  for (const FieldPath& path : std::set(removed_paths)) {
    if (removed_paths.size() == 1) break;
    removed_paths.erase(path);
    absl::StatusOr<RawObject> result = send_dry_run();
    if (absl::IsInvalidArgument(result.status())) {
      removed_paths.insert(path);
    } else {
      TRIMTAB_ASSIGN_OR_RETURN(accepted_result, std::move(result));
    }
  }
  return ContradictingFields{{removed_paths.begin(), removed_paths.end()},
                             *std::move(accepted_result)};
}

}  // namespace trimtab::runtime_internal
