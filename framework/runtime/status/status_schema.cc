#include "status/status_schema.h"

#include <array>
#include <utility>

#include "status/status_merge.h"
#include "trimtab/api/utf8.h"

namespace trimtab::runtime_internal {
namespace {

constexpr size_t kMaxConditionTextBytes = 32768;

void CopyUnknownMembers(const TypeInfo& type, const Json& from, Json& to) {
  if (type.shape == Shape::kOptional) return CopyUnknownMembers(*type.element, from, to);
  if (type.shape != Shape::kStruct) return;
  for (const auto& [name, member] : from.AsMap()) {
    if (const FieldInfo* field = type.FindField(name); field == nullptr) {
      to.Mutable(name) = member;
    } else if (to.contains(name)) {
      CopyUnknownMembers(*field->type, member, to.Mutable(name));
    }
  }
}

void AddRequiredMembers(const TypeInfo& type, Json& value) {
  for (const FieldInfo& field : type.fields) {
    if (field.presence != Presence::kRequired || value.contains(field.name)) continue;
    const Json zero_value =
        Json::Parse(EncodeJson(type, MakeAnyValue(type).get())).value_or(Json());
    if (zero_value.contains(field.name)) value.Mutable(field.name) = zero_value[field.name];
  }
}

}  // namespace

std::optional<StatusSchema> StatusSchema::Find(const TypeInfo& object_type) {
  if (&object_type == &Object::kType) return StatusSchema(nullptr);
  const FieldInfo* status = object_type.FindField("status");
  if (status == nullptr) return std::nullopt;
  return StatusSchema(status->type->shape == Shape::kJson ? nullptr : status->type);
}

StatusSchema::StatusSchema(const TypeInfo* type) : type_(type) {
  const FieldInfo* conditions = type != nullptr ? type->FindField("conditions") : nullptr;
  if (conditions == nullptr) return;
  condition_type_ = conditions->type;
  while (condition_type_->element != nullptr) condition_type_ = condition_type_->element;
}

bool StatusSchema::HasField(const TypeInfo* type, std::string_view name) const {
  return type_ == nullptr ||
         (type != nullptr && (type->shape == Shape::kJson || type->FindField(name) != nullptr));
}

absl::StatusOr<Json> StatusSchema::Encode(const void* status, const Json& previous) const {
  if (type_ == nullptr) return *static_cast<const Json*>(status);
  TRIMTAB_RETURN_IF_ERROR(Terminal(CheckJsonIsLossless(*type_, status)));
  TRIMTAB_ASSIGN_OR_RETURN(Json encoded, Json::Parse(EncodeJson(*type_, status)));
  CopyUnknownMembers(*type_, previous, encoded);
  return encoded;
}

absl::StatusOr<Json> StatusSchema::Edit(Json status, absl::FunctionRef<void(void*)> edit) const {
  if (type_ == nullptr) {
    edit(&status);
    return status;
  }
  const AnyValue value = MakeAnyValue(*type_);
  TRIMTAB_RETURN_IF_ERROR(DecodeJson(*type_, status.Dump(), value.get()));
  // Compare with the re-encoded status instead of `status`, since encoding can normalize a value,
  // and that must not count as an edit.
  TRIMTAB_ASSIGN_OR_RETURN(const Json before, Json::Parse(EncodeJson(*type_, value.get())));
  edit(value.get());
  TRIMTAB_ASSIGN_OR_RETURN(Json after, Json::Parse(EncodeJson(*type_, value.get())));
  return status.is_null() ? after : MergeStatus(before, after, status).status;
}

void StatusSchema::SetCondition(Json& status, std::string_view type, ConditionStatus value,
                                std::string_view reason, std::string_view message) const {
  constexpr std::array kValues = {"False", "True", "Unknown"};
  Json& condition = GetOrAddCondition(status, type);
  condition.Mutable("type") = type;
  condition.Mutable("status") = kValues[std::to_underlying(value)];
  for (const auto& [name, text] : {std::pair{"reason", reason}, {"message", message}}) {
    // Omit an empty value if its field is omitempty. The server would drop it, so every sync would
    // see a difference and send the same patch again.
    const FieldInfo* field =
        condition_type_ != nullptr ? condition_type_->FindField(name) : nullptr;
    if (HasField(condition_type_, name) &&
        (!text.empty() || field == nullptr || field->presence != Presence::kOmitEmpty)) {
      condition.Mutable(name) = SanitizeUtf8(text, kMaxConditionTextBytes);
    } else {
      condition.Erase(name);
    }
  }
  condition.Erase("lastTransitionTime");
  condition.Erase("observedGeneration");
}

void StatusSchema::CompleteConditions(Json& status, const Json& stored, int64_t generation,
                                      absl::Time now) const {
  if (!status["conditions"].is_array()) return;
  for (Json& condition : status.Mutable("conditions").MutableArray()) {
    if (std::ranges::contains(stored["conditions"].AsArray(), condition)) continue;
    if (generation > 0 && HasField(condition_type_, "observedGeneration"))
      condition.Mutable("observedGeneration") = generation;
    const Json& before = GetCondition(stored, condition["type"].AsString());
    const bool has_transitioned =
        before["status"] != condition["status"] || !before.contains("lastTransitionTime");
    const Json current_time = Time(now).ToString();
    if (HasField(condition_type_, "lastTransitionTime")) {
      condition.Mutable("lastTransitionTime") =
          has_transitioned ? current_time : before["lastTransitionTime"];
    }
    if (condition_type_ == nullptr) continue;
    // Sets the other required times, such as lastUpdateTime, whose zero value is not a valid time.
    for (const FieldInfo& field : condition_type_->fields) {
      if (field.presence == Presence::kRequired && field.name.ends_with("Time") &&
          condition[field.name].AsString().empty()) {
        condition.Mutable(field.name) =
            before.contains(field.name) ? before[field.name] : current_time;
      }
    }
    AddRequiredMembers(*condition_type_, condition);
  }
}

void StatusSchema::AddRequiredFields(Json& status) const {
  if (type_ != nullptr) AddRequiredMembers(*type_, status);
}

}  // namespace trimtab::runtime_internal
