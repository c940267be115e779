#include "rest/protocol.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "trimtab/api/codec.h"
#include "trimtab/api/registry.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"
#include "trimtab/client/errors.h"

namespace trimtab::client_internal {

std::string PercentEncode(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped != nullptr ? escaped.get() : "";
}

void AddParameter(std::string& target, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  target += StrCat(!target.contains('?') ? "?" : "&", name, "=", PercentEncode(value));
}

absl::StatusOr<std::string> EncodePathSegment(std::string_view description,
                                              std::string_view segment) {
  if (segment.empty()) return absl::InvalidArgumentError(StrCat("the ", description, " is empty"));
  if (segment == "." || segment == ".." || segment.find_first_of("/%") != std::string_view::npos) {
    return absl::InvalidArgumentError(StrCat("invalid ", description, " \"", segment,
                                             "\": must not be . or .., or contain / or %"));
  }
  return StrCat("/", PercentEncode(segment));
}

absl::StatusOr<std::string> BuildGroupPath(std::string_view group, std::string_view version) {
  TRIMTAB_ASSIGN_OR_RETURN(const std::string version_path,
                           EncodePathSegment("API version", version));
  if (group.empty()) return StrCat("/api", version_path);
  TRIMTAB_ASSIGN_OR_RETURN(const std::string group_path, EncodePathSegment("API group", group));
  return StrCat("/apis", group_path, version_path);
}

absl::StatusOr<std::string> BuildCollectionPath(const Resource& resource,
                                                std::string_view namespace_) {
  if (resource.plural.empty()) {
    return absl::InvalidArgumentError(StrCat(resource.kind, " has no endpoint of its own"));
  }
  TRIMTAB_ASSIGN_OR_RETURN(std::string path, BuildGroupPath(resource.group, resource.version));
  if (resource.namespaced && !namespace_.empty()) {
    TRIMTAB_ASSIGN_OR_RETURN(const std::string segment, EncodePathSegment("namespace", namespace_));
    path += StrCat("/namespaces", segment);
  }
  TRIMTAB_ASSIGN_OR_RETURN(const std::string plural,
                           EncodePathSegment("resource", resource.plural));
  return path + plural;
}

absl::StatusOr<std::string> BuildCollectionTarget(const Resource& resource,
                                                  const ListOptions& options) {
  TRIMTAB_ASSIGN_OR_RETURN(std::string target, BuildCollectionPath(resource, options.namespace_));
  TRIMTAB_ASSIGN_OR_RETURN(const std::string labels, options.labels.ToString());
  AddParameter(target, "labelSelector", labels);
  AddParameter(target, "fieldSelector", options.fields.ToString());
  if (options.namespace_hashes)
    AddParameter(target, "shardSelector", options.namespace_hashes->ToShardSelector());
  return target;
}

std::string BuildAcceptHeader(const Resource& resource, bool list) {
  std::string media_type_parameters;
  if (resource.metadata_only) {
    media_type_parameters =
        StrCat(";as=PartialObjectMetadata", list ? "List" : "", ";g=meta.k8s.io;v=v1");
  }
  if (!resource.protobuf) return StrCat(kJsonMediaType, media_type_parameters);
  return StrCat(kProtobufMediaType, media_type_parameters, ",", kJsonMediaType,
                media_type_parameters);
}

absl::StatusOr<Encoding> GetResponseEncoding(const HttpResponseHeaders& headers) {
  if (headers.content_type.starts_with(kProtobufMediaType)) return Encoding::kProtobuf;
  if (headers.content_type.starts_with(kJsonMediaType)) return Encoding::kJson;
  return absl::UnavailableError(StrCat("the response has Content-Type \"", headers.content_type,
                                       "\", so it is not from a Kubernetes API server"));
}

absl::Status ParseErrorResponse(const HttpResponseHeaders& headers, std::string_view body) {
  constexpr size_t kExcerptBytes = 200;
  meta::v1::Status status =
      (body.starts_with(Envelope::kMagic) ? FromProtobuf<meta::v1::Status>(body)
                                          : FromJson<meta::v1::Status>(body))
          .value_or(meta::v1::Status());
  status.code = headers.status;
  if (status.message.empty()) {
    if (body.starts_with(Envelope::kMagic) || headers.content_type.starts_with(kProtobufMediaType))
      body = {};
    status.message = StrCat("the server returned HTTP ", headers.status, body.empty() ? "" : ": ",
                            absl::StripAsciiWhitespace(SanitizeUtf8(body, kExcerptBytes)));
  }
  if (headers.retry_after_seconds > 0) {
    status.details.Mutable().retry_after_seconds = headers.retry_after_seconds;
  }
  absl::Status error = MakeServerError(status);
  if (!absl::IsUnauthenticated(error)) return error;
  return WithMessage(
      error,
      "the server rejected the credentials (401 Unauthorized); log in again, or check "
      "the token or client certificate");
}

absl::Status AddRemedy(const absl::Status& status, const Resource& resource) {
  if (absl::IsUnimplemented(status) && FindBuiltinKind(resource.api_version(), resource.kind)) {
    return WithMessage(status, StrCat("the server has no ", resource.name(), " in version ",
                                      resource.version, "; the built-in kind ", resource.kind,
                                      " needs a newer Kubernetes, or its API is disabled"));
  }
  if (absl::IsUnimplemented(status)) {
    return WithMessage(status, StrCat("the server has no ", resource.name(), " in version ",
                                      resource.version, "; install the CRD of ", resource.kind,
                                      " with `kubectl apply --server-side -f FILE`"));
  }
  if (absl::IsPermissionDenied(status) &&
      ToStdStringView(status.message()).find("\" cannot ") != std::string::npos) {
    return WithRemedy(status, "grant that in a Role or ClusterRole, and bind it to this user");
  }
  return status;
}

}  // namespace trimtab::client_internal
