#include "trimtab/api/json.h"

#include <ostream>
#include <utility>

namespace trimtab {
namespace {

template <class T, class Variant>
const T& GetOrEmpty(const Variant& variant) {
  static const T* const kEmpty = new T();
  const T* value = std::get_if<T>(&variant);
  return value != nullptr ? *value : *kEmpty;
}

bool IsNumber(const Json& json) {
  return json.type() == Json::Type::kInt || json.type() == Json::Type::kDouble;
}

}  // namespace

Json::Json() = default;
Json::Json(std::nullptr_t) {}
Json::Json(bool value) : value_(value) {}
Json::Json(int value) : value_(int64_t{value}) {}
Json::Json(int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(std::string_view value) : value_(std::string(value)) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(Array value) : value_(std::move(value)) {}
Json::Json(Map value) : value_(std::move(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

// Copies `other` to a temporary first, because `other` may be a descendant of this value.
Json& Json::operator=(const Json& other) { return *this = Json(other); }
// Moves `other` to a temporary first, because `other` may be a descendant of this value.
Json& Json::operator=(Json&& other) noexcept {
  auto temporary = std::move(other.value_);
  value_ = std::move(temporary);
  return *this;
}

bool Json::AsBool() const { return GetOrEmpty<bool>(value_); }
int64_t Json::AsInt() const { return GetOrEmpty<int64_t>(value_); }
double Json::AsDouble() const {
  return type() == Type::kInt ? static_cast<double>(AsInt()) : GetOrEmpty<double>(value_);
}
const std::string& Json::AsString() const { return GetOrEmpty<std::string>(value_); }
const Json::Array& Json::AsArray() const { return GetOrEmpty<Array>(value_); }
const Json::Map& Json::AsMap() const { return GetOrEmpty<Map>(value_); }

const Json& Json::operator[](std::string_view name) const {
  static const Json* const kNull = new Json();
  const auto member = AsMap().find(name);
  return member != AsMap().end() ? member->second : *kNull;
}

Json::Array& Json::MutableArray() {
  return is_array() ? std::get<Array>(value_) : value_.emplace<Array>();
}

Json::Map& Json::MutableMap() { return is_map() ? std::get<Map>(value_) : value_.emplace<Map>(); }

Json& Json::Mutable(std::string_view name) { return MutableMap()[std::string(name)]; }

void Json::Erase(std::string_view name) {
  if (is_map()) MutableMap().erase(std::string(name));
}

bool Json::operator==(const Json& other) const {
  if (type() != other.type()) {
    return IsNumber(*this) && IsNumber(other) && AsDouble() == other.AsDouble();
  }
  return value_ == other.value_;
}

std::ostream& operator<<(std::ostream& out, const Json& json) { return out << json.Dump(); }

Json CreateMergePatch(const Json& from, const Json& to) {
  Json::Map patch;
  for (const auto& [name, before] : from.AsMap()) {
    if (!to.contains(name)) patch[name] = nullptr;
  }
  for (const auto& [name, after] : to.AsMap()) {
    const Json& before = from[name];
    if (before == after) continue;
    patch[name] = before.is_map() && after.is_map() ? CreateMergePatch(before, after) : after;
  }
  return patch;
}

void ApplyMergePatch(const Json& patch, Json& target) {
  if (!patch.is_map()) {
    target = patch;
    return;
  }
  target.MutableMap();
  for (const auto& [name, value] : patch.AsMap()) {
    if (value.is_null()) {
      target.Erase(name);
    } else {
      ApplyMergePatch(value, target.Mutable(name));
    }
  }
}

}  // namespace trimtab
