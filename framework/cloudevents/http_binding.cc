#include "http_binding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "trimtab/api/json.h"
#include "trimtab/api/text.h"
#include "trimtab/api/time.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

constexpr char kSpecVersion[] = "1.0";

// Percent-encodes `text`. Unlike a URL encoder it keeps "/" and ":", which sinks that do not decode
// headers require. If `is_verbatim`, it also keeps spaces and double quotes.
std::string EncodeHeaderValue(std::string_view text, bool is_verbatim) {
  constexpr std::string_view kHexDigits = "0123456789ABCDEF";
  std::string value;
  value.reserve(text.size());
  for (const unsigned char c : text) {
    if (absl::ascii_isprint(c) && c != '%' && (is_verbatim || (c != ' ' && c != '"'))) {
      value += static_cast<char>(c);
    } else {
      value += {'%', kHexDigits[c >> 4], kHexDigits[c & 15]};
    }
  }
  return value;
}

EventMessage EncodeBinaryMode(CloudEvent event,
                              const std::vector<std::string>& verbatim_extensions) {
  EventMessage message{.headers = {}, .body = std::move(event.data)};
  auto& headers = message.headers;
  constexpr size_t kMaxCoreAttributeCount = 8;
  headers.reserve(kMaxCoreAttributeCount + event.extensions.size());
  headers.emplace_back("ce-specversion", kSpecVersion);
  headers.emplace_back("ce-time", MicroTime(*event.time).ToString());
  ForEachTextAttribute(event, [&](std::string_view name, std::string_view value) {
    headers.emplace_back(StrCat("ce-", name),
                         EncodeHeaderValue(value, std::ranges::find(verbatim_extensions, name) !=
                                                      verbatim_extensions.end()));
  });
  if (!event.content_type.empty()) headers.emplace_back("Content-Type", event.content_type);
  return message;
}

bool HasJsonData(const CloudEvent& event) {
  const std::string type = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(event.content_type.substr(0, event.content_type.find(';'))));
  return (type.ends_with("/json") || type.ends_with("+json")) && Json::Parse(event.data).ok();
}

EventMessage EncodeStructuredMode(const CloudEvent& event) {
  Json::Map attributes{{"specversion", kSpecVersion}, {"time", MicroTime(*event.time).ToString()}};
  ForEachTextAttribute(event, [&](std::string_view name, std::string_view value) {
    attributes.emplace(name, value);
  });
  if (!event.content_type.empty()) attributes.emplace("datacontenttype", event.content_type);
  std::string body = Json(std::move(attributes)).Dump();
  if (!event.data.empty()) {
    // Insert the data as text, which preserves its number formats and member order.
    body.pop_back();
    body = HasJsonData(event)
               ? StrCat(body, R"(,"data":)", event.data, "}")
               : StrCat(body, R"(,"data_base64":")", absl::Base64Escape(event.data), "\"}");
  }
  return {{{"Content-Type", "application/cloudevents+json; charset=utf-8"}}, std::move(body)};
}

}  // namespace

std::string DecodeAttributeHeader(std::string_view value) {
  std::string text;
  for (size_t i = 0; i < value.size(); ++i) {
    // A sender that does not percent-encode may send a literal "%".
    const bool is_escape = value[i] == '%' && i + 2 < value.size() &&
                           absl::ascii_isxdigit(value[i + 1]) && absl::ascii_isxdigit(value[i + 2]);
    text +=
        is_escape ? absl::HexStringToBytes(ToAbslStringView(value.substr(i + 1, 2)))[0] : value[i];
    i += is_escape ? 2 : 0;
  }
  return SanitizeUtf8(text, text.size());
}

EventMessage EncodeEventMessage(CloudEvent event, const DispatcherOptions& options) {
  // In binary mode, a sink would parse data of this content type as the event itself.
  const bool is_nested_event = absl::StartsWithIgnoreCase(
      absl::StripAsciiWhitespace(event.content_type), "application/cloudevents");
  if (is_nested_event || options.mode == ContentMode::kStructured)
    return EncodeStructuredMode(event);
  return EncodeBinaryMode(std::move(event), options.verbatim_extensions);
}

}  // namespace trimtab
