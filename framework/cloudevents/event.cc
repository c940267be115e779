#include "trimtab/cloudevents/event.h"

#include <algorithm>
#include <array>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "http_binding.h"
#include "trimtab/api/text.h"
#include "trimtab/api/utf8.h"

namespace trimtab {
namespace {

constexpr absl::Time kStartOfYear1000 = absl::FromUnixSeconds(-30'610'224'000);
constexpr absl::Time kStartOfYear10000 = absl::FromUnixSeconds(253'402'300'800);

bool IsValidExtensionName(std::string_view name) {
  constexpr std::array<std::string_view, 9> kReservedNames = {
      "data",        "datacontenttype", "dataschema", "id",  "source",
      "specversion", "subject",         "time",       "type"};
  const auto is_allowed_character = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c);
  };
  return !name.empty() && std::ranges::all_of(name, is_allowed_character) &&
         std::ranges::find(kReservedNames, name) == kReservedNames.end();
}

bool IsUtf8(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return absl::ascii_isascii(c); }) ||
         SanitizeUtf8(text, text.size()) == text;
}

}  // namespace

absl::Status Validate(const CloudEvent& event) {
  if (event.type.empty()) return absl::InvalidArgumentError("CloudEvent.type must not be empty");
  if (event.source.empty())
    return absl::InvalidArgumentError("CloudEvent.source must not be empty");
  if (event.time && (*event.time < kStartOfYear1000 || *event.time >= kStartOfYear10000)) {
    return absl::InvalidArgumentError("CloudEvent.time must be in the years 1000 to 9999");
  }
  if (!std::ranges::all_of(event.content_type, [](char c) { return absl::ascii_isprint(c); })) {
    return absl::InvalidArgumentError("CloudEvent.content_type must be printable ASCII");
  }
  for (const auto& [name, value] : event.extensions) {
    if (IsValidExtensionName(name)) continue;
    return absl::InvalidArgumentError(StrCat(
        "invalid extension name \"", absl::CHexEscape(name),
        "\": must consist of lower-case letters and digits, and differ from the core attributes"));
  }
  absl::Status status;
  ForEachTextAttribute(event, [&](std::string_view name, std::string_view value) {
    if (IsUtf8(value)) return;
    status.Update(
        absl::InvalidArgumentError(StrCat("CloudEvent attribute ", name, " is not valid UTF-8")));
  });
  return status;
}

std::string NewEventId() { return to_string(boost::uuids::random_generator()()); }

}  // namespace trimtab
