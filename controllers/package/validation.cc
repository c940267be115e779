// Validates a package's name, version and objects.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "package.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/object.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"

namespace trimtab::package {
namespace {

constexpr size_t kMaxNameLength = 63;

using ErrorReporter = absl::FunctionRef<void(const std::string&)>;

std::string DescribeDocument(const Document& document) {
  return StrCat(document.source, ": ", document.json["kind"].AsString(), " ",
                document.json["metadata"]["name"].AsString());
}

// Whether `text` is at most kMaxNameSize letters and digits, with single inner `separators`.
bool IsSeparatedAlphanumeric(std::string_view text, std::string_view separators) {
  char previous = '-';
  for (const char c : text) {
    if (!absl::ascii_isalnum(c) && (!separators.contains(c) || !absl::ascii_isalnum(previous)))
      return false;
    previous = c;
  }
  return absl::ascii_isalnum(previous) && text.size() <= kMaxNameLength;
}

// Returns the minor version in `text`, or -1 unless `text` is a Kubernetes 1.x version.
int ParseMinorVersion(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  if (!text.starts_with("1.") || text.size() < 3 || !absl::ascii_isdigit(text[2])) return -1;
  return static_cast<int>(std::strtol(std::string(text.substr(2, 4)).c_str(), nullptr, 10));
}

void CheckCrd(const Json& crd, ErrorReporter report) {
  const Json& spec = crd["spec"];
  const std::string expected =
      StrCat(spec["names"]["plural"].AsString(), ".", spec["group"].AsString());
  if (crd["metadata"]["name"] != expected)
    report(StrCat("metadata.name must be PLURAL.GROUP; expected ", expected));
  int storage_version_count = 0;
  for (const Json& version : spec["versions"].AsArray()) {
    storage_version_count += version["storage"].AsBool() ? 1 : 0;
    if (version["schema"]["openAPIV3Schema"].is_null()) {
      report(StrCat("version ", version["name"].AsString(), " has no schema.openAPIV3Schema"));
    }
  }
  if (storage_version_count != 1)
    report(StrCat("exactly one version must have storage: true, got ", storage_version_count));
}

void CheckRbac(const Json& json, ErrorReporter report) {
  int index = 0;
  for (const Json& rule : json["rules"].AsArray()) {
    if (rule["verbs"].AsArray().empty())
      report(StrCat("rules[", index, "] ", rule.is_null() ? "is empty" : "has no verbs"));
    ++index;
  }
  for (const Json& subject : json["subjects"].AsArray()) {
    if (json["kind"] == "ClusterRoleBinding" && subject["kind"] == "ServiceAccount" &&
        subject["namespace"].AsString().empty()) {
      report(
          StrCat("the ServiceAccount subject ", subject["name"].AsString(), " has no namespace"));
    }
  }
}

void CheckServiceDefinition(const Json& definition, const Package& package, ErrorReporter report) {
  const Json& name = definition["spec"]["CRDName"];
  const auto crd = std::ranges::find_if(package.documents, [&](const Document& document) {
    return document.is_crd() && document.json["metadata"]["name"] == name;
  });
  if (crd == package.documents.end())
    return report(StrCat("spec.CRDName is ", name.Dump(), ", and the package has no such CRD"));
  for (const Json& version : definition["spec"]["CRVersions"].AsArray()) {
    const auto has_same_name = [&](const Json& other) { return other["name"] == version["name"]; };
    if (std::ranges::none_of(crd->json["spec"]["versions"].AsArray(), has_same_name)) {
      report(StrCat("the CRD has no version ", version["name"].Dump()));
    }
    if (!ParseDefaultValues(version).ok())
      report(StrCat("defaultValues of ", version["name"].AsString(), " must be a map"));
  }
}

// Decodes `json` as its built-in type, and returns the path of an unknown field, if there is one.
absl::StatusOr<std::optional<std::string>> DecodeAndFindUnknownField(const Json& json) {
  const TypeInfo* builtin_type =
      FindBuiltinKind(json["apiVersion"].AsString(), json["kind"].AsString());
  const TypeInfo& type = builtin_type != nullptr ? *builtin_type : PartialObject::kType;
  const AnyValue value = MakeAnyValue(type);
  TRIMTAB_RETURN_IF_ERROR(DecodeJson(type, json.Dump(), value.get()));
  return FindUnknownField(type, value.get(), Encoding::kJson);
}

void CheckDocument(const Document& document, const Package& package, ErrorReporter report) {
  const Json& json = document.json;
  if (document.is_service_definition()) return CheckServiceDefinition(json, package, report);
  if (const auto decoded = DecodeAndFindUnknownField(json); !decoded.ok())
    return report(std::string(decoded.status().message()));
  if (json["metadata"]["name"].AsString().empty()) report("metadata.name is missing");
  if (json["apiVersion"] == "apiextensions.k8s.io/v1beta1")
    return report("Kubernetes no longer serves v1beta1 CRDs; use v1");
  if (document.is_crd()) CheckCrd(json, report);
  if (json["apiVersion"] == "rbac.authorization.k8s.io/v1") CheckRbac(json, report);
}

}  // namespace

absl::StatusOr<Json> ParseDefaultValues(const Json& definition_version) {
  const Json& default_values = definition_version["defaultValues"];
  TRIMTAB_ASSIGN_OR_RETURN(Json values, default_values.is_string()
                                            ? ParseYaml(default_values.AsString())
                                            : default_values);
  if (!values.is_null() && !values.is_map())
    return absl::InvalidArgumentError("defaultValues must be a map");
  return values;
}

absl::Status CheckPackageName(const std::string& name) {
  if (IsSeparatedAlphanumeric(name, "-") && name == absl::AsciiStrToLower(name))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      StrCat("the name \"", name, "\" must be up to 63 lower-case letters, digits and dashes"));
}

absl::Status CheckPackageVersion(const std::string& version) {
  if (IsSeparatedAlphanumeric(version, "-+._")) return absl::OkStatus();
  return absl::InvalidArgumentError(
      StrCat("the version \"", version, "\" must be like 1.2.3 or 1.2.3-rc.1"));
}

std::vector<std::string> ValidatePackage(const Package& package) {
  std::vector<std::string> errors;
  if (const absl::Status name = CheckPackageName(package.name); !name.ok())
    errors.push_back(StrCat(name.message(), "; set it with --name"));
  if (const absl::Status version = CheckPackageVersion(package.version); !version.ok())
    errors.push_back(StrCat(version.message(), "; set it with --version"));
  if (!package.min_kube_version.empty() && ParseMinorVersion(package.min_kube_version) < 0) {
    errors.push_back(StrCat("metadata.yaml: minKubeVersion \"", package.min_kube_version,
                            "\" must be like 1.30.0"));
  }
  if (std::ranges::all_of(package.documents, &Document::is_service_definition))
    errors.emplace_back("the package contains no objects");
  std::map<std::string, std::string> source_by_identity;
  for (const Document& document : package.documents) {
    const Json& json = document.json;
    if (json["apiVersion"].AsString().empty() || json["kind"].AsString().empty()) {
      errors.push_back(StrCat(document.source, ": an object needs an apiVersion and a kind"));
      continue;
    }
    const auto report = [&](const std::string& error) {
      errors.push_back(StrCat(DescribeDocument(document), ": ", error));
    };
    CheckDocument(document, package, report);
    const Json identity =
        Json::Array{json["apiVersion"], json["kind"], json["metadata"]["namespace"],
                    json["metadata"]["name"], json["metadata"]["annotations"]["helm.sh/hook"]};
    if (const auto [existing_source, is_new] =
            source_by_identity.emplace(identity.Dump(), document.source);
        !is_new) {
      report(StrCat("duplicate of the object at ", existing_source->second));
    }
  }
  return errors;
}

absl::Status MakeValidationError(std::string_view subject, const std::vector<std::string>& errors) {
  if (errors.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      StrCat(subject, " is invalid:\n  ", absl::StrJoin(errors, "\n  ")));
}

absl::Status CheckAgainstServer(const Package& package, int server_minor_version) {
  if (ParseMinorVersion(package.min_kube_version) > server_minor_version) {
    return absl::FailedPreconditionError(
        StrCat(package.name, " ", package.version, " needs Kubernetes ", package.min_kube_version,
               " (minKubeVersion), and the server is 1.", server_minor_version));
  }
  if (server_minor_version > kBuiltinTypesMinorVersion) return absl::OkStatus();
  std::vector<std::string> errors;
  for (const Document& document : package.documents) {
    if (document.is_service_definition()) continue;
    if (const std::optional<std::string> unknown_field =
            DecodeAndFindUnknownField(document.json).value_or(std::nullopt)) {
      errors.push_back(StrCat(DescribeDocument(document), ": there is no field ", *unknown_field));
    }
  }
  return MakeValidationError(StrCat(package.name, " ", package.version), errors);
}

}  // namespace trimtab::package
