#include "access.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "trimtab/api/authorization_v1.h"
#include "trimtab/api/text.h"
#include "trimtab/base/log.h"
#include "trimtab/base/url.h"
#include "trimtab/client/api.h"

namespace trimtab::diagnostics_internal {
namespace {

using authorization::v1::SelfSubjectAccessReview;

constexpr absl::Duration kAccessReviewTimeout = absl::Seconds(5);

// Returns the token of `request`: a bearer token, a Basic password (the only form that a browser
// can send) or kTokenHeader.
std::string ExtractToken(const ServerRequest& request) {
  const std::string credentials = request.header("authorization");
  const std::string value = credentials.substr(credentials.find(' ') + 1);
  if (absl::StartsWithIgnoreCase(credentials, "Bearer ")) return value;
  std::string user_and_password;
  if (absl::StartsWithIgnoreCase(credentials, "Basic ") &&
      absl::Base64Unescape(value, &user_and_password)) {
    return user_and_password.substr(user_and_password.find(':') + 1);
  }
  return request.header(kTokenHeader);
}

// Submits `review` with `token` alone; this process's credentials are not sent.
absl::StatusOr<bool> IsAllowed(const Config& authorizer_config, const std::string& token,
                               const SelfSubjectAccessReview& review) {
  const auto is_printable = [](char c) { return c > ' ' && c <= '~'; };
  if (token.empty() || !std::ranges::all_of(token, is_printable))
    return absl::UnauthenticatedError("");
  TRIMTAB_ASSIGN_OR_RETURN(
      const Client caller_client,
      Client::Create({.server = authorizer_config.server,
                      .certificate_authority = authorizer_config.certificate_authority,
                      .insecure_skip_tls_verify = authorizer_config.insecure_skip_tls_verify,
                      .tls_server_name = authorizer_config.tls_server_name,
                      .proxy_url = authorizer_config.proxy_url,
                      .token = {token},
                      .timeout = kAccessReviewTimeout}));
  TRIMTAB_ASSIGN_OR_RETURN(const SelfSubjectAccessReview response,
                           Api<SelfSubjectAccessReview>(caller_client).Create(review));
  return response.status.allowed;
}

}  // namespace

std::optional<ServerResponse> AuthorizeRequest(const Config& authorizer_config,
                                               const ObjectKey& installation,
                                               const ServerRequest& request) {
  const bool is_scrape = request.path == "/metrics";
  SelfSubjectAccessReview review;
  if (is_scrape) {
    review.spec.non_resource_attributes = {{.path = request.path, .verb = "get"}};
  } else {
    review.spec.resource_attributes = {{.namespace_ = installation.namespace_,
                                        .verb = "get",
                                        .group = kDiagnosticsGroup,
                                        .resource = kDiagnosticsResource,
                                        .name = installation.name}};
  }
  const absl::StatusOr<bool> is_allowed =
      IsAllowed(authorizer_config, ExtractToken(request), review);
  if (absl::IsUnauthenticated(is_allowed.status())) {
    return ServerResponse{
        .status = 401,
        .body = "unauthorized: the token is missing, or the API server rejected it\n",
        .headers = {{"WWW-Authenticate", is_scrape ? "Bearer" : "Basic realm=\"token\""}}};
  }
  if (!is_allowed.ok()) {
    LogWarning(
        StrCat("access review failed for ", request.path, ": ", is_allowed.status().message()));
    return ServerResponse{503, "the access review failed; see the operator's log\n"};
  }
  if (*is_allowed) return std::nullopt;
  return ServerResponse{403, StrCat("forbidden: the token has no RBAC permission to get ",
                                    is_scrape ? request.path
                                              : StrCat(kDiagnosticsResource, ".", kDiagnosticsGroup,
                                                       " ", installation.ToString()),
                                    "\n")};
}

std::optional<ServerResponse> CheckLoopbackHost(const ServerRequest& request) {
  const std::string host_header = request.header("host");
  // IsLoopback parses a listen address, so the host needs an arbitrary port.
  if (HttpServer::IsLoopback(StrCat(internal::SplitHostPort(host_header).host, ":1"))
          .value_or(false))
    return std::nullopt;
  return ServerResponse{403, "forbidden: the Host header must be localhost or 127.0.0.1\n"};
}

}  // namespace trimtab::diagnostics_internal
