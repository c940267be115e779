// Identifiers of API resources and of their objects.

#ifndef TRIMTAB_API_RESOURCE_H_
#define TRIMTAB_API_RESOURCE_H_

#include <compare>
#include <iosfwd>
#include <string>
#include <string_view>

#include "trimtab/api/meta_v1.h"

namespace trimtab {

// An API resource. Generated types provide theirs; Client::Discover finds any other.
struct Resource {
  static Resource From(const KindInfo& info);

  std::string api_version() const;  // "apps/v1"
  std::string name() const;         // "deployments.apps", as in RBAC and kubectl

  // Returns whether `other` has the same group and kind, in any version.
  bool SameKind(const Resource& other) const { return group == other.group && kind == other.kind; }
  auto operator<=>(const Resource&) const = default;

  std::string group{};
  std::string version{};
  std::string kind{};
  std::string plural{};
  bool namespaced = false;
  bool status_subresource = false;
  bool protobuf = false;       // Whether to fetch protobuf. Object always uses JSON.
  bool metadata_only = false;  // Whether to fetch only metadata.
};

// A type with metadata: a generated kind, Metadata<T> or Object.
template <class T>
concept KubernetesObject =
    Described<T> && std::same_as<decltype(T::metadata), meta::v1::ObjectMeta>;

// A KubernetesObject whose resource is known at compile time: all except Object.
template <class T>
concept TypedObject = KubernetesObject<T> && requires { T::kKind; };

// Returns the API resource of the kind T.
template <TypedObject T>
const Resource& GetApiResource() {
  static const Resource* const kResource = new Resource(Resource::From(T::kKind));
  return *kResource;
}

// Identifies an object among those of its resource, like controller-runtime's client.ObjectKey.
struct ObjectKey {
  // Parses "namespace/name" or "name".
  static ObjectKey Parse(std::string_view key);

  std::string ToString() const;
  auto operator<=>(const ObjectKey&) const = default;

  std::string namespace_{};  // Empty for a cluster-scoped object.
  std::string name{};
};

std::ostream& operator<<(std::ostream& out, const ObjectKey& key);

// Returns the namespace and name of an object.
inline ObjectKey KeyOf(const meta::v1::ObjectMeta& metadata) {
  return {metadata.namespace_, metadata.name};
}

template <KubernetesObject T>
ObjectKey KeyOf(const T& object) {
  return KeyOf(object.metadata);
}

// Returns whether `version` is a positive decimal without leading zeros. An aggregated API server
// may send any other resourceVersion, or an empty one. Those are opaque and unordered.
bool IsOrderedVersion(std::string_view version);

// Compares two resourceVersions of one resource that satisfy IsOrderedVersion. An empty version
// sorts first.
std::strong_ordering CompareVersions(std::string_view left, std::string_view right);

}  // namespace trimtab

#endif  // TRIMTAB_API_RESOURCE_H_
