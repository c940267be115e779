#ifndef TRIMTAB_CLIENT_TRANSPORT_CURL_URL_H_
#define TRIMTAB_CLIENT_TRANSPORT_CURL_URL_H_

#include <curl/curl.h>

#include <memory>
#include <string>

namespace trimtab::client_internal {

// A std::unique_ptr deleter for libcurl's types.
struct CurlFree {
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
  void operator()(CURLU* url) const { curl_url_cleanup(url); }
};

// Returns "" if `url` has no such part.
inline std::string GetUrlPart(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  const std::unique_ptr<char, void (*)(void*)> text_owner(text, curl_free);
  return text;
}

}  // namespace trimtab::client_internal

#endif  // TRIMTAB_CLIENT_TRANSPORT_CURL_URL_H_
