// Splits and joins the parts of URLs and network addresses, without validating or decoding them. A
// returned view points into the argument.

#ifndef TRIMTAB_BASE_URL_H_
#define TRIMTAB_BASE_URL_H_

#include <optional>
#include <string>
#include <string_view>

#include "trimtab/api/text.h"

namespace trimtab::internal {

// The parts of "[SCHEME://][USER_INFO@]HOST[:PORT][/PATH]", except for the user information.
struct UrlParts {
  std::string_view scheme_prefix;  // Includes "://".
  std::string_view host_port;
  std::string_view path;  // Includes the leading slash and any query after it.
};

inline UrlParts SplitUrl(std::string_view url) {
  const size_t separator = url.find("://");
  const std::string_view scheme_prefix =
      url.substr(0, separator == std::string_view::npos ? 0 : separator + 3);
  url.remove_prefix(scheme_prefix.size());
  const std::string_view authority = url.substr(0, url.find('/'));
  return {.scheme_prefix = scheme_prefix,
          .host_port = authority.substr(authority.rfind('@') + 1),
          .path = url.substr(authority.size())};
}

inline std::string RemoveUrlCredentials(std::string_view url) {
  const UrlParts parts = SplitUrl(url);
  return StrCat(parts.scheme_prefix, parts.host_port, parts.path);
}

// The parts of a network address.
struct HostPort {
  std::string_view host;  // An IPv6 address keeps its brackets.
  std::optional<std::string_view> port{};
};

// Splits "HOST[:PORT]".
inline HostPort SplitHostPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.ends_with(']')) return {.host = address};
  return {.host = address.substr(0, colon), .port = address.substr(colon + 1)};
}

// Returns `host` as a URL contains it: in brackets if it is an IPv6 address.
inline std::string FormatUrlHost(std::string_view host) {
  return host.find(':') != std::string_view::npos ? StrCat("[", host, "]") : std::string(host);
}

// The inverse of FormatUrlHost. Returns an empty view if `url_host` has a colon and is not in
// brackets.
inline std::string_view ParseUrlHost(std::string_view url_host) {
  if (url_host.starts_with('[') && url_host.ends_with(']'))
    return url_host.substr(1, url_host.size() - 2);
  return url_host.find(':') != std::string_view::npos ? "" : url_host;
}

}  // namespace trimtab::internal

#endif  // TRIMTAB_BASE_URL_H_
