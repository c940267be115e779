#include "trimtab/api/model.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "reflection.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using codec_internal::AddOffset;
using codec_internal::As;

// Calls `visit` with a null pointer to the C++ type of the scalar `shape`.
template <class Visitor>
bool VisitScalarType(Shape shape, Visitor visit) {
  switch (shape) {
    case Shape::kBool:
      return visit(static_cast<bool*>(nullptr));
    case Shape::kInt32:
      return visit(static_cast<int32_t*>(nullptr));
    case Shape::kInt64:
      return visit(static_cast<int64_t*>(nullptr));
    case Shape::kDouble:
      return visit(static_cast<double*>(nullptr));
    case Shape::kQuantity:
      return visit(static_cast<Quantity*>(nullptr));
    case Shape::kIntOrString:
      return visit(static_cast<IntOrString*>(nullptr));
    case Shape::kTime:
      return visit(static_cast<Time*>(nullptr));
    case Shape::kMicroTime:
      return visit(static_cast<MicroTime*>(nullptr));
    case Shape::kJson:
      return visit(static_cast<Json*>(nullptr));
    default:
      return visit(static_cast<std::string*>(nullptr));
  }
}

const Json::Map& GetExtraFields(const TypeInfo& type, const void* value) {
  return As<Json>(AddOffset(value, type.extra_fields_offset)).AsMap();
}

bool AreStructsEqual(const TypeInfo& type, const void* left, const void* right) {
  const UnknownFields* unknown_fields = codec_internal::GetUnknownFields(type, left);
  if (unknown_fields != nullptr &&
      *unknown_fields != *codec_internal::GetUnknownFields(type, right))
    return false;
  if (type.extra_fields_offset != TypeInfo::kNone &&
      GetExtraFields(type, left) != GetExtraFields(type, right)) {
    return false;
  }
  return std::ranges::all_of(type.fields, [&](const FieldInfo& field) {
    return Equal(*field.type, AddOffset(left, field.offset), AddOffset(right, field.offset));
  });
}

bool AreContainersEqual(const TypeInfo& type, const void* left, const void* right) {
  if (type.size(left) != type.size(right)) return false;
  std::vector<std::pair<std::string_view, const void*>> left_elements;
  codec_internal::ForEachElement(type, left, [&](std::string_view key, const void* element) {
    left_elements.emplace_back(key, element);
  });
  bool are_equal = true;
  auto other = left_elements.begin();
  codec_internal::ForEachElement(type, right, [&](std::string_view key, const void* element) {
    are_equal = are_equal && other->first == key && Equal(*type.element, other->second, element);
    ++other;
  });
  return are_equal;
}

}  // namespace

UnknownFields::UnknownFields(const UnknownFields& other)
    : data_(other.empty() ? nullptr : new std::string(*other.data_)) {}

void UnknownFields::Free() { delete data_; }

std::string_view UnknownFields::bytes(Encoding encoding) const {
  if (empty() || data_->front() != static_cast<char>(encoding)) return {};
  return std::string_view{*data_}.substr(1);
}

void UnknownFields::Append(Encoding encoding, std::string_view bytes) {
  if (empty()) data_ = new std::string(1, static_cast<char>(encoding));
  data_->append(bytes);
}

bool UnknownFields::operator==(const UnknownFields& other) const {
  return empty() || other.empty() ? data_ == other.data_ : *data_ == *other.data_;
}

const FieldInfo* TypeInfo::FindField(std::string_view name) const {
  const auto field = std::ranges::find(fields, name, &FieldInfo::name);
  return field != fields.end() ? &*field : nullptr;
}

bool Equal(const TypeInfo& type, const void* left, const void* right) {
  if (type.shape == Shape::kStruct) return AreStructsEqual(type, left, right);
  if (type.element != nullptr) return AreContainersEqual(type, left, right);
  return VisitScalarType(type.shape, [&]<class T>(T*) { return As<T>(left) == As<T>(right); });
}

bool IsEmpty(const TypeInfo& type, const void* value) {
  if (type.element != nullptr) return type.size(value) == 0;
  if (type.shape == Shape::kQuantity) return As<Quantity>(value).text().empty();
  if (type.shape != Shape::kStruct) {
    return VisitScalarType(type.shape, [&]<class T>(T*) { return As<T>(value) == T(); });
  }
  const UnknownFields* unknown_fields = codec_internal::GetUnknownFields(type, value);
  return std::ranges::all_of(type.fields,
                             [&](const FieldInfo& field) {
                               return IsEmpty(*field.type, AddOffset(value, field.offset));
                             }) &&
         (unknown_fields == nullptr || unknown_fields->empty()) &&
         (type.extra_fields_offset == TypeInfo::kNone || GetExtraFields(type, value).empty());
}

std::ostream& PrintJson(std::ostream& out, const TypeInfo& type, const void* value) {
  return out << EncodeJson(type, value);
}

std::string FormatApiVersion(std::string_view group, std::string_view version) {
  return group.empty() ? std::string(version) : StrCat(group, "/", version);
}

}  // namespace trimtab
