// Objects without a generated type.
//
//   Object widget{.api_version = "example.com/v1", .kind = "Widget", .metadata = {.name = "a"}};
//   widget.fields.Mutable("spec").Mutable("size") = 3;
//
//   cluster.Watch<Metadata<core::v1::Secret>>();  // names and labels, and no Secret's data

#ifndef TRIMTAB_API_OBJECT_H_
#define TRIMTAB_API_OBJECT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trimtab/api/meta_v1.h"
#include "trimtab/api/resource.h"

namespace trimtab {

// An object of any kind.
struct Object {
  std::string api_version{};
  std::string kind{};
  meta::v1::ObjectMeta metadata{};
  Json fields{};  // A map of all other top-level fields, such as spec, status and data.

  static const TypeInfo kType;
};

// Returns `resource` with the encoding in which to fetch T. Object preserves unknown fields only in
// JSON.
template <class T>
Resource SelectEncoding(Resource resource) {
  if constexpr (std::same_as<T, Object>) resource.protobuf = false;
  return resource;
}

// The metadata of an object of any kind.
struct PartialObject {
  meta::v1::ObjectMeta metadata{};

  static const TypeInfo kType;
};

// The metadata of a T. Reads and watches of this type fetch nothing else.
template <class T>
struct Metadata : PartialObject {
  static constexpr KindInfo kKind = [] {
    KindInfo kind = T::kKind;
    kind.protobuf = true;  // The API server serves any kind's metadata in protobuf.
    kind.metadata_only = true;
    return kind;
  }();
};

// Parses the objects of a YAML or JSON manifest with one or more documents, and flattens Lists. An
// error includes the line number.
absl::StatusOr<std::vector<Object>> ParseManifest(std::string_view text);

}  // namespace trimtab

#endif  // TRIMTAB_API_OBJECT_H_
