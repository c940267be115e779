#include "owned/drift_detection.h"

#include <algorithm>

#include "owned/field_set.h"
#include "trimtab/api/meta_v1.h"

namespace trimtab::runtime_internal {
namespace {

const TypeInfo* UnwrapOptional(const TypeInfo* type) {
  return type != nullptr && type->shape == Shape::kOptional ? type->element : type;
}

const TypeInfo* GetItemType(const TypeInfo* list) {
  list = UnwrapOptional(list);
  return list != nullptr && list->shape == Shape::kList ? list->element : nullptr;
}

// Returns the type of the member `name` of `parent`, or null if it is unknown. Also returns null
// for a map key that is not in both compared objects, so that IsStoredAs does not treat the missing
// key as equal to a zero value.
const TypeInfo* GetMemberType(const TypeInfo* parent, std::string_view name, bool is_in_both) {
  parent = UnwrapOptional(parent);
  if (parent == nullptr || parent->has_custom_encoding) return nullptr;
  if (parent->shape == Shape::kMap) return is_in_both ? parent->element : nullptr;
  const FieldInfo* field = parent->FindField(name);
  return field != nullptr ? field->type : nullptr;
}

bool IsZeroScalar(const Json& value) {
  return value.is_null() || value == "" || value == 0 || value == false;
}

// Returns whether the server stores `declared` as `live`. The server omits the zero values of
// built-in types, and prints their quantities in canonical form.
bool IsStoredAs(const Json& declared, const Json& live, const TypeInfo* type) {
  if (type == nullptr) return declared == live;
  if (type->shape == Shape::kOptional && (declared.is_null() || live.is_null()))
    return declared == live;
  switch (UnwrapOptional(type)->shape) {
    case Shape::kQuantity:
      return Quantity(declared.is_string() ? declared.AsString() : declared.Dump()).Canonical() ==
                 live.AsString() ||
             declared == live;
    case Shape::kList:
      return std::ranges::equal(declared.AsArray(), live.AsArray(),
                                [&](const Json& declared_item, const Json& live_item) {
                                  return IsStoredAs(declared_item, live_item, GetItemType(type));
                                });
    case Shape::kMap:
    case Shape::kStruct: {
      if (UnwrapOptional(type)->has_custom_encoding) return declared == live;
      const auto is_member_equal = [&](const auto& member) {
        const std::string& name = member.first;
        const bool is_in_both = declared.contains(name) && live.contains(name);
        return IsStoredAs(declared[name], live[name], GetMemberType(type, name, is_in_both));
      };
      return std::ranges::all_of(declared.AsMap(), is_member_equal) &&
             std::ranges::all_of(live.AsMap(), [&](const auto& member) {
               return declared.contains(member.first) || is_member_equal(member);
             });
    }
    case Shape::kJson:
    case Shape::kJsonText:
      return declared == live;
    default:
      return declared == live || (IsZeroScalar(declared) && IsZeroScalar(live));
  }
}

// Returns whether `declared` is an empty struct that the server merges field by field, so that
// applying it changes nothing. Typed objects declare {} for each non-optional struct, such as a
// Deployment's strategy. A label selector is the only struct that is both valid when empty and
// replaced atomically.
bool IsEmptyGranularStruct(const Json& declared, const TypeInfo* type) {
  return declared.is_map() && declared.AsMap().empty() && type != nullptr &&
         type->shape == Shape::kStruct && type != &meta::v1::LabelSelector::kType;
}

ApplyEffect CompareValue(const Json& declared, const Json& live, const Json& owned_fields,
                         const TypeInfo* type);

// Compares the `declared` items with the items of `live` that this manager owns. They must be in
// the same order, but items of other managers may be between them.
ApplyEffect CompareListItems(const Json::Array& declared, const Json& live,
                             const Json& owned_fields, const TypeInfo* type) {
  const ListItemIndex index(owned_fields);
  if (index.size() != declared.size()) return ApplyEffect::kUnknown;
  size_t matched_count = 0;
  for (const Json& item : live.AsArray()) {
    const Json& fields = owned_fields[index.GetNodeName(item)];
    if (fields.is_null()) continue;
    if (matched_count == declared.size() || CompareValue(declared[matched_count++], item, fields,
                                                         GetItemType(type)) != ApplyEffect::kNone) {
      return ApplyEffect::kUnknown;
    }
  }
  return matched_count == declared.size() ? ApplyEffect::kNone : ApplyEffect::kUnknown;
}

ApplyEffect CompareValue(const Json& declared, const Json& live, const Json& owned_fields,
                         const TypeInfo* type) {
  // This manager does not own the declared field. Defaulting and admission don't transfer
  // ownership, so a different scalar value means that another manager wrote it.
  if (owned_fields.is_null() && !declared.is_map()) {
    const bool is_scalar = !declared.is_array() && !declared.is_null();
    return is_scalar && !IsStoredAs(declared, live, type) ? ApplyEffect::kChange
                                                          : ApplyEffect::kUnknown;
  }
  if (!owned_fields.is_null() && IsLeaf(owned_fields)) {
    // Without a schema, an atomic map cannot be distinguished from a map whose members another
    // manager now owns: both are a leaf in the field set.
    if (type == nullptr && !declared.AsMap().empty()) return ApplyEffect::kUnknown;
    return IsEmptyGranularStruct(declared, type) || IsStoredAs(declared, live, type)
               ? ApplyEffect::kNone
               : ApplyEffect::kUnknown;
  }
  if (declared.is_array()) return CompareListItems(declared.AsArray(), live, owned_fields, type);
  const bool owns_undeclared_field =
      std::ranges::any_of(owned_fields.AsMap(), [&](const auto& child) {
        return child.first != "." && !declared.contains(std::string_view(child.first).substr(2));
      });
  ApplyEffect effect =
      owns_undeclared_field || owned_fields.is_null() ? ApplyEffect::kUnknown : ApplyEffect::kNone;
  for (const auto& [name, value] : declared.AsMap()) {
    effect = std::max(effect, CompareValue(value, live[name], owned_fields[MakeMemberName(name)],
                                           GetMemberType(type, name, live.contains(name))));
  }
  return effect;
}

}  // namespace

ApplyEffect PredictApplyEffect(const Json& declared, const Json& live, Json owned_fields,
                               const TypeInfo* type) {
  // managedFields never lists name, namespace, apiVersion or kind, so add them to `owned_fields`.
  for (const char* name : {"name", "namespace"}) {
    if (declared["metadata"].contains(name))
      owned_fields.Mutable("f:metadata").Mutable(MakeMemberName(name)) = Json::Map();
  }
  owned_fields.Mutable("f:apiVersion") = owned_fields.Mutable("f:kind") = Json::Map();
  return CompareValue(declared, live, owned_fields, type);
}

}  // namespace trimtab::runtime_internal
