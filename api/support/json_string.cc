#include "trimtab/api/json_string.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace trimtab::internal {
namespace {

// The bytes that AppendQuoted escapes, or that can start a code point that it escapes.
constexpr std::array<bool, 256> kMayNeedEscape = [] {
  std::array<bool, 256> table{};
  std::fill_n(table.begin(), ' ', true);
  for (const unsigned char byte : std::string_view("\"\\\x7F\xC2\xE2\xEF")) table[byte] = true;
  return table;
}();

}  // namespace

CodePoint MatchYamlUnsafeCodePoint(std::string_view text) {
  if (text.starts_with('\x7F')) return {0x7F, 1};
  if (text.size() >= 2 && text[0] == '\xC2') {
    const auto value = static_cast<unsigned char>(text[1]);
    return value >= 0x80 && value <= 0x9F ? CodePoint{value, 2} : CodePoint();
  }
  constexpr std::array<std::pair<std::string_view, uint32_t>, 5> kThreeByteCodePoints = {
      {{"\u2028", 0x2028},
       {"\u2029", 0x2029},
       {"\uFEFF", 0xFEFF},
       {"\uFFFE", 0xFFFE},
       {"\uFFFF", 0xFFFF}}};
  for (const auto& [bytes, value] : kThreeByteCodePoints) {
    if (text.starts_with(bytes)) return {value, 3};
  }
  return {};
}

void AppendQuoted(std::string_view text, std::string& out) {
  out += '"';
  size_t copied_bytes = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (!kMayNeedEscape[byte]) continue;
    const CodePoint code_point =
        byte < 0x7F ? CodePoint{byte, 1} : MatchYamlUnsafeCodePoint(text.substr(i));
    if (code_point.size_bytes == 0) continue;
    out.append(text, copied_bytes, i - copied_bytes);
    copied_bytes = i + code_point.size_bytes;
    out += '\\';
    if (byte == '"' || byte == '\\') {
      out += text[i];
    } else if (byte == '\n') {
      out += 'n';
    } else {
      absl::StrAppend(&out, "u", absl::Hex(code_point.value, absl::kZeroPad4));
    }
  }
  out.append(text, copied_bytes);
  out += '"';
}

}  // namespace trimtab::internal
