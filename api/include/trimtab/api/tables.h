// The templates from which generated code builds its TypeInfo tables.

#ifndef TRIMTAB_API_TABLES_H_
#define TRIMTAB_API_TABLES_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trimtab/api/model.h"

namespace trimtab::tables {

template <Shape kShape>
inline constexpr TypeInfo kScalar{.shape = kShape};

template <class Optional, const TypeInfo* kElement>
inline constexpr TypeInfo kOptional{
    .shape = Shape::kOptional,
    .element = kElement,
    .size = [](const void* optional) -> size_t {
      return static_cast<const Optional*>(optional)->has_value() ? 1 : 0;
    },
    .data = [](const void* optional) -> const void* {
      const auto& typed_optional = *static_cast<const Optional*>(optional);
      return typed_optional.has_value() ? &*typed_optional : nullptr;
    },
    .add = [](void* optional, std::string_view) -> void* {
      auto& typed_optional = *static_cast<Optional*>(optional);
      if constexpr (requires { typed_optional.Mutable(); }) {
        return &typed_optional.Mutable();
      } else {
        return &typed_optional.emplace();
      }
    }};

template <class List, const TypeInfo* kElement, bool kIsWrappedInMessage = false>
inline constexpr TypeInfo kList{
    .shape = Shape::kList,
    .has_custom_encoding = kIsWrappedInMessage,
    .element = kElement,
    .element_size = sizeof(typename List::value_type),
    .size = [](const void* list) { return static_cast<const List*>(list)->size(); },
    .data = [](const void* list) -> const void* { return static_cast<const List*>(list)->data(); },
    .add = [](void* list, std::string_view) -> void* {
      return &static_cast<List*>(list)->emplace_back();
    },
    .reserve = [](void* list, size_t size) { static_cast<List*>(list)->reserve(size); }};

template <class Map, const TypeInfo* kElement>
inline constexpr TypeInfo kMap{
    .shape = Shape::kMap,
    .element = kElement,
    .size = [](const void* map) { return static_cast<const Map*>(map)->size(); },
    .for_each =
        [](const void* map, TypeInfo::Visitor visit) {
          for (const auto& [key, element] : *static_cast<const Map*>(map)) visit(key, &element);
        },
    .add = [](void* map, std::string_view key) -> void* {
      // The API server sends sorted keys, so end() is the correct insertion hint.
      auto& entries = *static_cast<Map*>(map);
      return &entries.try_emplace(entries.end(), std::string(key))->second;
    }};

// offsetof is well defined for any aggregate without virtual bases, in GCC and Clang.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
// Returns the TypeInfo of the struct T. If `is_union`, JSON encodes T as one of its `fields`.
template <class T>
constexpr TypeInfo Struct(std::span<const FieldInfo> fields, bool is_union = false) {
  TypeInfo type{.shape = Shape::kStruct,
                .has_custom_encoding = is_union,
                .fields = fields,
                .clone = [](const void* value) -> void* {
                  return value != nullptr ? new T(*static_cast<const T*>(value)) : new T();
                },
                .destroy = [](void* value) { delete static_cast<T*>(value); }};
  if constexpr (requires { &T::unknown_fields; })
    type.unknown_fields_offset = offsetof(T, unknown_fields);
  if constexpr (requires { T::kKind; }) type.kind = &T::kKind;
  return type;
}
#pragma GCC diagnostic pop

}  // namespace trimtab::tables

#endif  // TRIMTAB_API_TABLES_H_
