#include "yaml_scalar.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace trimtab::codec_internal {
namespace {

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

std::optional<Json> ParseInteger(std::string_view digits, bool is_negative) {
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    const char prefix = absl::ascii_tolower(digits[1]);
    base = 8;
    if (prefix == 'x') base = 16;
    if (prefix == 'b') base = 2;
    digits.remove_prefix(base != 8 || prefix == 'o' ? 2 : 1);
  }
  uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), magnitude, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  if (magnitude > uint64_t{std::numeric_limits<int64_t>::max()} + (is_negative ? 1 : 0)) {
    return is_negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
  }
  return static_cast<int64_t>(is_negative ? -magnitude : magnitude);
}

std::optional<Json> ParseNumber(std::string_view text) {
  std::string normalized_text(text);
  if (!text.starts_with('.')) std::erase(normalized_text, '_');
  std::string_view digits = normalized_text;
  const bool is_negative = digits.starts_with('-');
  if (is_negative || digits.starts_with('+')) digits.remove_prefix(1);
  if (IsOneOf(digits, {".inf", ".Inf", ".INF"}) || IsOneOf(text, {".nan", ".NaN", ".NAN"})) {
    return std::numeric_limits<double>::infinity();
  }
  if (std::optional<Json> integer = ParseInteger(digits, is_negative)) return integer;
  double number = 0;
  if (digits.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
      absl::SimpleAtod(normalized_text, &number) && std::isfinite(number)) {
    return number;
  }
  return std::nullopt;
}

}  // namespace

Json ResolvePlainScalar(std::string_view text) {
  if (IsOneOf(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (IsOneOf(text, {"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"})) {
    return true;
  }
  if (IsOneOf(text, {"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"})) {
    return false;
  }
  if (text.find_first_of("0123456789+-.") == 0) {
    if (std::optional<Json> number = ParseNumber(text)) return *std::move(number);
  }
  return text;
}

}  // namespace trimtab::codec_internal
