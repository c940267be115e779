#ifndef TRIMTAB_RUNTIME_STATUS_STATUS_SCHEMA_H_
#define TRIMTAB_RUNTIME_STATUS_STATUS_SCHEMA_H_

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "trimtab/runtime/context.h"

namespace trimtab::runtime_internal {

// Converts and completes a status in JSON according to its type. An untyped status is assumed to
// have the standard fields.
class StatusSchema {
 public:
  // Returns nullopt if `object_type` has no status.
  static std::optional<StatusSchema> Find(const TypeInfo& object_type);

  bool has_conditions() const { return type_ == nullptr || condition_type_ != nullptr; }
  bool has_observed_generation() const { return HasField(type_, "observedGeneration"); }

  // Converts `status` to JSON, and copies the members of `previous` that its type lacks. `status`
  // points to the status's C++ type, which for an Object is Json.
  absl::StatusOr<Json> Encode(const void* status, const Json& previous) const;
  // Decodes `status` to its C++ type, passes a pointer to it to `edit`, and returns `status` with
  // the changes that `edit` made.
  absl::StatusOr<Json> Edit(Json status, absl::FunctionRef<void(void*)> edit) const;

  // Sets a condition without lastTransitionTime and observedGeneration, which CompleteConditions
  // adds.
  void SetCondition(Json& status, std::string_view type, ConditionStatus value,
                    std::string_view reason, std::string_view message) const;

  // Sets the times and observedGeneration of the conditions that differ from those of `stored`. A
  // `generation` of 0 is not set.
  void CompleteConditions(Json& status, const Json& stored, int64_t generation,
                          absl::Time now) const;

  // Adds the zero value of each required field that `status` lacks.
  void AddRequiredFields(Json& status) const;

 private:
  explicit StatusSchema(const TypeInfo* type);
  // Returns whether `type` has the field `name`. An untyped status is assumed to have every field.
  bool HasField(const TypeInfo* type, std::string_view name) const;

  const TypeInfo* type_;  // The type is null if the status is untyped.
  const TypeInfo* condition_type_ = nullptr;
};

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_STATUS_STATUS_SCHEMA_H_
