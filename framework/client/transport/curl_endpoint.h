#ifndef TRIMTAB_CLIENT_TRANSPORT_CURL_ENDPOINT_H_
#define TRIMTAB_CLIENT_TRANSPORT_CURL_ENDPOINT_H_

#include <curl/curl.h>

#include <memory>
#include <string>

#include "auth/credentials.h"
#include "transport/curl_url.h"
#include "transport/proxy_selection.h"

namespace trimtab::client_internal {

using CurlList = std::unique_ptr<curl_slist, CurlFree>;

// The libcurl settings for one API server: URL, proxy and TLS. Thread-safe.
class Endpoint {
 public:
  static absl::StatusOr<std::unique_ptr<Endpoint>> Create(const Config& config);

  // Sets the options that every request shares. `snapshot` must outlive the request.
  void Configure(CURL* easy, const CredentialSnapshot& snapshot) const;

  // Adds the headers that every request has.
  void AddHeaders(const CredentialSnapshot& snapshot, std::vector<std::string>& headers) const;

  // Converts a libcurl error to a status that states its cause and remedy.
  absl::Status ConvertError(CURLcode code, std::string_view detail) const;

  const std::string& url() const { return url_; }
  const std::string& server() const { return config_.server; }
  absl::Duration timeout() const { return config_.timeout; }
  Credentials& credentials() { return credentials_; }

 private:
  explicit Endpoint(const Config& config) : config_(config), credentials_(config) {}

  const Config config_;
  Credentials credentials_;
  std::string url_;          // Without a trailing slash.
  std::string host_header_;  // The Host header, if `url_` has the TLS server name instead.
  CurlList connect_to_;      // The server's address, if `url_` has the TLS server name instead.
  bool is_loopback_ = false;
  ProxySelection proxy_;
};

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_CURL_ENDPOINT_H_
