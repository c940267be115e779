#include "query.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/str_split.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab::diagnostics_internal {
namespace {

constexpr size_t kMaxValueBytes = 1024;

// Copies `text`, which libcurl allocated, and frees it.
std::string TakeCurlString(char* text) {
  const std::unique_ptr<char, decltype(&curl_free)> text_owner(text, curl_free);
  return text != nullptr ? text : "";
}

}  // namespace

std::string PercentDecode(const std::string& text) {
  return TakeCurlString(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr));
}

QueryParameters ParseQuery(const std::string& query) {
  QueryParameters parameters;
  for (const absl::string_view part : absl::StrSplit(query, '&')) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(part, absl::MaxSplits('=', 1));
    parameters[pair.first] = SanitizeUtf8(PercentDecode(pair.second), kMaxValueBytes);
  }
  return parameters;
}

std::string FormatQuery(const QueryParameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    query += StrCat(query.empty() ? "" : "&", name, "=",
                    TakeCurlString(curl_easy_escape(nullptr, value.c_str(), 0)));
  }
  return query;
}

}  // namespace trimtab::diagnostics_internal
