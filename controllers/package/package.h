// A package is the set of objects of one version of a service. A ServicePackage stores it in the
// cluster, and a binding (ServiceBinding) requests its installation.

#ifndef TRIMTAB_CONTROLLERS_PACKAGE_PACKAGE_H_
#define TRIMTAB_CONTROLLERS_PACKAGE_PACKAGE_H_

#include <optional>
#include <string>
#include <vector>

#include "servicepackage.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::package {

// The maximum size of a package as stored in the cluster.
inline constexpr size_t kMaxEncodedBytes = size_t{1} << 20;

// The maximum size of a package after decompression.
inline constexpr size_t kMaxUnpackedBytes = size_t{32} << 20;

inline constexpr const char* kSystemNamespace = "trimtab-system";

// This label on a ServicePackage and its Secret holds the package's name.
inline constexpr const char* kPackageLabel = "trimtab.dev/package";

// This annotation holds a ServicePackage's storage format. Format 2 keeps Secret values in a
// separate Secret. Format 1 keeps them in spec.content, and has no annotation.
inline constexpr const char* kFormatAnnotation = "trimtab.dev/format";
inline constexpr const char* kCurrentFormat = "2";

// One object of a package, as written in its manifest.
struct Document {
  // Whether this is a CustomServiceDefinition of the Kappital package format. It holds the default
  // values of instances, and is not applied.
  bool is_service_definition() const { return json["kind"] == "CustomServiceDefinition"; }
  bool is_crd() const { return json["kind"] == "CustomResourceDefinition"; }
  bool HasSecretValues() const;

  Json json;
  std::string source;  // The file and line, such as "operator/rbac.yaml:12".
};

struct Package {
  std::string name{};
  std::string version{};
  std::string min_kube_version{};
  std::vector<Document> documents{};
  bool is_name_inferred = false;  // Whether `name` was derived from the path.
};

// Reads and validates a manifest file, a directory of manifests, or a Kappital package. The name
// and version come from the arguments, metadata.yaml, or a file name such as cnpg-1.30.0.yaml;
// otherwise the version is a checksum. The error lists every validation error with its file.
absl::StatusOr<Package> ReadPackage(const std::string& path, const std::string& name = "",
                                    const std::string& version = "");

// Returns InvalidArgument, with the required syntax, unless `name` is a valid package name.
absl::Status CheckPackageName(const std::string& name);

// Returns InvalidArgument, with the required syntax, unless `version` is a valid package version.
absl::Status CheckPackageVersion(const std::string& version);

// Returns the validation errors that can be found without a cluster, one line each.
std::vector<std::string> ValidatePackage(const Package& package);

// Returns OK if `errors` is empty, and otherwise "<subject> is invalid:" followed by the errors.
absl::Status MakeValidationError(std::string_view subject, const std::vector<std::string>& errors);

// Returns an error if an API server of this version would reject the package. A field that
// the built-in types lack is an error unless the server is newer.
absl::Status CheckAgainstServer(const Package& package, int server_minor_version);

// Parses `defaultValues`, a map or YAML text, in an element of a CustomServiceDefinition's
// CRVersions. The result may be null.
absl::StatusOr<Json> ParseDefaultValues(const Json& definition_version);

// Returns the name of the ServicePackage that stores `version` of the package `name`.
std::string GetStoredName(std::string_view name, std::string_view version);

std::string GetValuesSecretName(std::string_view stored_name);

// The objects that store a package in the cluster.
struct StoredPackage {
  v1alpha1::ServicePackage object{};
  std::optional<core::v1::Secret>
      values_secret{};  // Set if any of the package's Secrets has values.
};

// Converts `package` to the objects that store it in the cluster.
absl::StatusOr<StoredPackage> Pack(const Package& package);

// Converts `stored` back to a package, and validates it.
absl::StatusOr<Package> Unpack(const StoredPackage& stored);

// Decodes spec.content without validation. Each Secret that is stored separately remains a stub.
absl::StatusOr<Package> DecodeContent(const v1alpha1::ServicePackage& stored);

// Whether two packages have the same objects, ignoring their order and source files.
bool HaveSameObjects(const Package& left, const Package& right);

}  // namespace trimtab::package

#endif  // TRIMTAB_CONTROLLERS_PACKAGE_PACKAGE_H_
