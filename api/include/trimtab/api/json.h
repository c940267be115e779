// A JSON value. Integers are exact to 64 bits, and members are sorted by name.
//
//   Json patch = Json::Map{{"spec", Json::Map{{"replicas", 3}}}};
//   patch.Mutable("metadata").Mutable("labels").Mutable("tier") = "web";
//   int64_t replicas = patch["spec"]["replicas"].AsInt();
//
// Reading never fails: a missing member is null, and a value of another type reads as zero.

#ifndef TRIMTAB_API_JSON_H_
#define TRIMTAB_API_JSON_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace trimtab {

// Every decoder rejects input whose nesting depth exceeds this limit.
inline constexpr int kMaxNesting = 400;

class Json {
 public:
  using Array = std::vector<Json>;
  using Map = std::map<std::string, Json, std::less<>>;
  enum class Type : uint8_t { kNull, kBool, kInt, kDouble, kString, kArray, kMap };

  static absl::StatusOr<Json> Parse(std::string_view text);

  Json();
  // NOLINTBEGIN(google-explicit-constructor): literals convert implicitly.
  Json(std::nullptr_t);
  Json(bool value);
  Json(int value);
  Json(int64_t value);
  Json(double value);
  Json(const char* value);
  Json(std::string_view value);
  Json(std::string value);
  Json(Array value);
  Json(Map value);
  // NOLINTEND(google-explicit-constructor)
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  Type type() const { return static_cast<Type>(value_.index()); }
  bool is_null() const { return type() == Type::kNull; }
  bool is_string() const { return type() == Type::kString; }
  bool is_array() const { return type() == Type::kArray; }
  bool is_map() const { return type() == Type::kMap; }

  bool AsBool() const;
  int64_t AsInt() const;
  double AsDouble() const;  // Also converts an integer.
  const std::string& AsString() const;
  const Array& AsArray() const;
  const Map& AsMap() const;

  const Json& operator[](std::string_view name) const;
  bool contains(std::string_view name) const { return AsMap().contains(name); }

  // If the value has another type, the Mutable methods first replace it with an empty array or map.
  Array& MutableArray();
  Map& MutableMap();
  Json& Mutable(std::string_view name);

  void Erase(std::string_view name);

  std::string Dump() const;
  std::string DumpIndented() const;

  // Numbers compare by value: 1 equals 1.0.
  bool operator==(const Json& other) const;

 private:
  std::variant<std::nullptr_t, bool, int64_t, double, std::string, Array, Map> value_;
};

std::ostream& operator<<(std::ostream& out, const Json& json);

// Returns the JSON merge patch (RFC 7386) that transforms the map `from` into the map `to`.
Json CreateMergePatch(const Json& from, const Json& to);

// Applies the JSON merge patch `patch` to `target`: maps are merged, null removes a member, and any
// other value replaces it.
void ApplyMergePatch(const Json& patch, Json& target);

}  // namespace trimtab

#endif  // TRIMTAB_API_JSON_H_
