#include "integer_ranges.h"

#include <cmath>
#include <cstdint>

namespace trimtab::codegen {
namespace {

bool IsBeyondInt32(double value) { return value < INT32_MIN || value > INT32_MAX; }

// Whether the minimum or maximum integer that `constraints` allows is outside the int32 range.
// A bound that is absent reads as zero.
bool HasBoundBeyondInt32(const Json& constraints) {
  const double minimum = constraints["minimum"].AsDouble();
  const double maximum = constraints["maximum"].AsDouble();
  return IsBeyondInt32(constraints["exclusiveMinimum"].AsBool() ? std::floor(minimum) + 1
                                                                : std::ceil(minimum)) ||
         IsBeyondInt32(constraints["exclusiveMaximum"].AsBool() ? std::ceil(maximum) - 1
                                                                : std::floor(maximum)) ||
         IsBeyondInt32(constraints["multipleOf"].AsDouble());
}

const Json& GetMemberSchema(const Json& schema, std::string_view name) {
  return schema["properties"].contains(name) ? schema["properties"][name]
                                             : schema["additionalProperties"];
}

// Adds to `nodes` the schema of each number in `value` that is outside the int32 range. `value` is
// an instance of `schema`.
void CollectFromValue(const Json& schema, const Json& value, std::set<const Json*>& nodes) {
  if (IsBeyondInt32(value.AsDouble())) nodes.insert(&schema);
  for (const Json& item : value.AsArray()) CollectFromValue(schema["items"], item, nodes);
  for (const auto& [name, member] : value.AsMap()) {
    CollectFromValue(GetMemberSchema(schema, name), member, nodes);
  }
}

// Adds to `nodes` each schema for which `constraints` declares a value outside the int32 range.
// `constraints` is `schema` itself, or the part of an allOf, anyOf or oneOf that applies to it.
void CollectFromConstraints(const Json& schema, const Json& constraints,
                            std::set<const Json*>& nodes) {
  if (!constraints.is_map()) return;
  if (HasBoundBeyondInt32(constraints)) nodes.insert(&schema);
  for (const char* keyword : {"default", "example"})
    CollectFromValue(schema, constraints[keyword], nodes);
  for (const Json& value : constraints["enum"].AsArray()) CollectFromValue(schema, value, nodes);
  for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
    for (const Json& branch : constraints[keyword].AsArray())
      CollectFromConstraints(schema, branch, nodes);
  }
  for (const char* keyword : {"items", "additionalProperties"}) {
    CollectFromConstraints(schema[keyword], constraints[keyword], nodes);
  }
  for (const auto& [name, property] : constraints["properties"].AsMap()) {
    CollectFromConstraints(GetMemberSchema(schema, name), property, nodes);
  }
}

}  // namespace

std::set<const Json*> FindSchemasBeyondInt32(const Json& schema) {
  std::set<const Json*> nodes;
  CollectFromConstraints(schema, schema, nodes);
  return nodes;
}

}  // namespace trimtab::codegen
