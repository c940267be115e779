#include "transport/proxy_selection.h"

#include <arpa/inet.h>

#include "absl/strings/ascii.h"
#include "transport/curl_url.h"
#include "transport/no_proxy.h"
#include "trimtab/api/text.h"
#include "trimtab/base/environment.h"

namespace trimtab::client_internal {
namespace {

// Returns `upper_case_name` if that variable has a value, and otherwise the name in lower case.
std::string ChooseVariableName(const char* upper_case_name) {
  return internal::GetEnvironmentVariable(upper_case_name).empty()
             ? absl::AsciiStrToLower(upper_case_name)
             : upper_case_name;
}

// Parses the proxy URL `text` from the variable or field `setting`. An error doesn't quote `text`,
// which may hold a password.
absl::StatusOr<ProxySelection> ParseProxy(const std::string& text, const std::string& setting) {
  const std::unique_ptr<CURLU, CurlFree> url(curl_url());
  const std::string absolute_url = text.contains("://") ? text : StrCat("http://", text);
  const bool is_parsed = curl_url_set(url.get(), CURLUPART_URL, absolute_url.c_str(),
                                      CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
  const std::string scheme = GetUrlPart(url.get(), CURLUPART_SCHEME);
  const bool is_socks = scheme == "socks5" || scheme == "socks5h";
  if (!is_parsed || (scheme != "http" && scheme != "https" && !is_socks)) {
    return absl::InvalidArgumentError(StrCat(
        setting, " is not a proxy URL; write http://, https:// or socks5://, then HOST:PORT"));
  }
  std::string port = GetUrlPart(url.get(), CURLUPART_PORT, is_socks ? 0 : CURLU_DEFAULT_PORT);
  if (port.empty()) port = "1080";  // The default SOCKS port.
  curl_url_set(url.get(), CURLUPART_PORT, port.c_str(), 0);
  curl_url_set(url.get(), CURLUPART_PATH, nullptr, 0);
  // The socks5h scheme makes the proxy resolve the server's host name, as Go's SOCKS client does.
  if (is_socks) curl_url_set(url.get(), CURLUPART_SCHEME, "socks5h", CURLU_NON_SUPPORT_SCHEME);
  return ProxySelection{
      .url = GetUrlPart(url.get(), CURLUPART_URL),
      .description = StrCat(GetUrlPart(url.get(), CURLUPART_HOST), ":", port, " (", setting, ")")};
}

}  // namespace

bool IsLoopbackHost(const std::string& host) {
  if (!host.starts_with('[')) {
    in_addr address{};
    return host == "localhost" ||
           (inet_pton(AF_INET, host.c_str(), &address) == 1 && host.starts_with("127."));
  }
  in6_addr address{};
  return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1 &&
         (IN6_IS_ADDR_LOOPBACK(&address) ||
          (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET));
}

absl::StatusOr<ProxySelection> SelectProxy(const std::string& proxy_url, const std::string& scheme,
                                           const std::string& host, const std::string& port) {
  if (!proxy_url.empty()) return ParseProxy(proxy_url, "proxy-url");
  const std::string name = ChooseVariableName(scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
  const std::string value = internal::GetEnvironmentVariable(name.c_str());
  if (value.empty() || IsLoopbackHost(host) ||
      IsExemptFromProxy(internal::GetEnvironmentVariable(ChooseVariableName("NO_PROXY").c_str()),
                        host, port)) {
    return ProxySelection();
  }
  // REQUEST_METHOD indicates a CGI program. There, HTTP_PROXY is set from the Proxy header of the
  // incoming request, so a remote client controls it.
  if (name == "HTTP_PROXY" && !internal::GetEnvironmentVariable("REQUEST_METHOD").empty())
    return absl::FailedPreconditionError("HTTP_PROXY is not trusted while REQUEST_METHOD is set");
  return ParseProxy(value, name);
}

}  // namespace trimtab::client_internal
