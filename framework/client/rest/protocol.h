// Kubernetes' conventions on top of HTTP: paths, queries, media types and error bodies.

#ifndef TRIMTAB_CLIENT_REST_PROTOCOL_H_
#define TRIMTAB_CLIENT_REST_PROTOCOL_H_

#include <string>
#include <string_view>

#include "trimtab/api/registry.h"
#include "trimtab/api/resource.h"
#include "trimtab/client/options.h"
#include "trimtab/client/transport.h"

namespace trimtab::client_internal {

inline constexpr std::string_view kJsonMediaType = "application/json";
inline constexpr std::string_view kProtobufMediaType = "application/vnd.kubernetes.protobuf";

std::string PercentEncode(std::string_view text);

// Appends the query parameter `name`=`value` to `target`, unless `value` is empty.
void AddParameter(std::string& target, std::string_view name, std::string_view value);

// Returns "/" and the escaped `segment`, or an error if `segment` is empty, "." or "..", or
// contains "/" or "%". `description` names the segment in the error.
absl::StatusOr<std::string> EncodePathSegment(std::string_view description,
                                              std::string_view segment);

// Returns a path such as "/api/v1" or "/apis/apps/v1".
absl::StatusOr<std::string> BuildGroupPath(std::string_view group, std::string_view version);
absl::StatusOr<std::string> BuildCollectionPath(const Resource& resource,
                                                std::string_view namespace_);

// Returns the collection path with the selector parameters, and without pagination parameters.
absl::StatusOr<std::string> BuildCollectionTarget(const Resource& resource,
                                                  const ListOptions& options);

// Returns the value of the Accept header for reading one object of `resource`, or a list of them if
// `list` is true.
std::string BuildAcceptHeader(const Resource& resource, bool list);

// Returns the encoding that the Content-Type header names. Fails if the media type is neither JSON
// nor protobuf, as for a load balancer's error page.
absl::StatusOr<Encoding> GetResponseEncoding(const HttpResponseHeaders& headers);

// Converts a non-2xx response to an error. `body` need not be a Status.
absl::Status ParseErrorResponse(const HttpResponseHeaders& headers, std::string_view body);

// Adds the remedy to a missing-resource or RBAC error. Returns other errors unchanged.
absl::Status AddRemedy(const absl::Status& status, const Resource& resource);

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_REST_PROTOCOL_H_
