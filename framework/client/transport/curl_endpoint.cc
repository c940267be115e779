#include "transport/curl_endpoint.h"

#include "absl/strings/escaping.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/base/url.h"

namespace trimtab::client_internal {
namespace {

constexpr long kConnectTimeoutSeconds = 30;
constexpr long kKeepAliveDelaySeconds = 30;
constexpr long kKeepAliveIntervalSeconds = 5;

void SetPem(CURL* easy, CURLoption option, const std::string& pem) {
  curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  curl_easy_setopt(easy, option, pem.empty() ? nullptr : &blob);
}

Config RemoveCredentials(Config config) {
  config.token = config.client_certificate = config.client_key = {};
  config.username = config.password = "";
  config.exec.reset();
  return config;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Endpoint>> Endpoint::Create(const Config& config) {
  // curl_global_init is reference-counted, so this is safe if the application has called it too.
  static const CURLcode kGlobalInitResult = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kGlobalInitResult != CURLE_OK) return absl::InternalError("libcurl failed to initialize");

  const std::unique_ptr<CURLU, CurlFree> url(curl_url());
  const bool is_parsed = curl_url_set(url.get(), CURLUPART_URL, config.server.c_str(),
                                      CURLU_DEFAULT_SCHEME) == CURLUE_OK;
  const std::string scheme = GetUrlPart(url.get(), CURLUPART_SCHEME);
  if (!is_parsed || (scheme != "https" && scheme != "http")) {
    return absl::InvalidArgumentError(
        StrCat("the server \"", config.server, "\" is not a URL; write it as https://HOST:PORT"));
  }
  if (config.client_certificate.empty() != config.client_key.empty()) {
    return absl::InvalidArgumentError(
        "client_certificate and client_key must both be set, or both be empty");
  }

  std::unique_ptr<Endpoint> endpoint(
      new Endpoint(scheme == "https" ? config : RemoveCredentials(config)));
  const std::string host = GetUrlPart(url.get(), CURLUPART_HOST);
  const std::string port = GetUrlPart(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT);
  endpoint->is_loopback_ = IsLoopbackHost(host);
  TRIMTAB_ASSIGN_OR_RETURN(endpoint->proxy_, SelectProxy(config.proxy_url, scheme, host, port));
  if (const std::string& name = config.tls_server_name; !name.empty() && scheme == "https") {
    if (curl_url_set(url.get(), CURLUPART_HOST, internal::FormatUrlHost(name).c_str(), 0) !=
        CURLUE_OK) {
      return absl::InvalidArgumentError(
          StrCat("tls-server-name \"", name, "\" is not a host name"));
    }
    endpoint->host_header_ = StrCat(host, ":", port);
    endpoint->connect_to_.reset(curl_slist_append(nullptr, StrCat("::", host, ":", port).c_str()));
  }
  endpoint->url_ = GetUrlPart(url.get(), CURLUPART_URL);
  while (endpoint->url_.ends_with('/')) endpoint->url_.pop_back();
  TRIMTAB_RETURN_IF_ERROR(endpoint->credentials_.LoadFiles());
  return endpoint;
}

void Endpoint::Configure(CURL* easy, const CredentialSnapshot& snapshot) const {
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "trimtab/" TRIMTAB_VERSION);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, kConnectTimeoutSeconds);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, kKeepAliveDelaySeconds);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, kKeepAliveIntervalSeconds);
  curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECT_TO, connect_to_.get());

  // Both proxy options are always set, even to "", because libcurl otherwise reads the proxy
  // environment variables itself.
  curl_easy_setopt(easy, CURLOPT_PROXY, proxy_.url.c_str());
  curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  if (proxy_.url.starts_with("https://")) {
    // kubectl uses the cluster's TLS settings for the proxy too.
    SetPem(easy, CURLOPT_PROXY_SSLCERT_BLOB, snapshot.certificate);
    SetPem(easy, CURLOPT_PROXY_SSLKEY_BLOB, snapshot.key);
    SetPem(easy, CURLOPT_PROXY_CAINFO_BLOB, snapshot.ca_bundle);
    if (config_.insecure_skip_tls_verify) {
      curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYPEER, 0L);
      curl_easy_setopt(easy, CURLOPT_PROXY_SSL_VERIFYHOST, 0L);
    }
  }

  // libcurl reuses a connection only if its certificates equal these, so the next request after a
  // certificate rotation opens a new connection.
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2);
  SetPem(easy, CURLOPT_SSLCERT_BLOB, snapshot.certificate);
  SetPem(easy, CURLOPT_SSLKEY_BLOB, snapshot.key);
  SetPem(easy, CURLOPT_CAINFO_BLOB, snapshot.ca_bundle);
  if (!snapshot.ca_bundle.empty() || config_.insecure_skip_tls_verify) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  if (config_.insecure_skip_tls_verify) {
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
  }
}

void Endpoint::AddHeaders(const CredentialSnapshot& snapshot,
                          std::vector<std::string>& headers) const {
  headers.emplace_back("Expect:");  // Disables libcurl's "Expect: 100-continue".
  if (!host_header_.empty()) headers.push_back(StrCat("Host: ", host_header_));
  if (config_.compression.value_or(!is_loopback_)) headers.emplace_back("Accept-Encoding: gzip");
  if (!snapshot.token.empty()) {
    headers.push_back(StrCat("Authorization: Bearer ", snapshot.token));
  } else if (!config_.username.empty()) {
    headers.push_back(StrCat("Authorization: Basic ",
                             absl::Base64Escape(StrCat(config_.username, ":", config_.password))));
  }
}

absl::Status Endpoint::ConvertError(CURLcode code, std::string_view detail) const {
  const std::string cause = detail.empty() ? curl_easy_strerror(code) : std::string(detail);
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
      // `detail` is omitted because it contains a duration, which would defeat log deduplication.
      if (!proxy_.url.empty()) {
        return absl::UnavailableError(StrCat("cannot reach the API server at ", server(),
                                             " through the proxy ", proxy_.description, ": ",
                                             curl_easy_strerror(code)));
      }
      return absl::UnavailableError(StrCat(
          "cannot reach the API server at ", server(), ": ", curl_easy_strerror(code),
          "; check that the cluster is running, and that the kubeconfig names the right one"));
    case CURLE_PEER_FAILED_VERIFICATION:
      return absl::FailedPreconditionError(
          StrCat("the certificate of ", server(), " is not trusted: ", cause,
                 "; check the kubeconfig's certificate-authority and tls-server-name"));
    case CURLE_SSL_CACERT_BADFILE:
      return absl::FailedPreconditionError(
          "the certificate authority is not a PEM certificate; check the kubeconfig's "
          "certificate-authority");
    case CURLE_SSL_CERTPROBLEM:
      return absl::FailedPreconditionError(
          StrCat("the client certificate is unusable: ", cause,
                 "; check that client-certificate and client-key are a pair in PEM"));
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_GOT_NOTHING:
      return absl::UnavailableError(
          StrCat("the connection to ", server(), " closed before a response"));
    default:
      return absl::UnavailableError(StrCat("the connection to ", server(), " failed: ", cause));
  }
}

}  // namespace trimtab::client_internal
