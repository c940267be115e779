#include "json_scan.h"

#include <algorithm>
#include <cstring>

namespace trimtab::internal {
namespace {

bool IsEscaped(std::string_view text, size_t quote_index) {
  size_t backslash_count = 0;
  while (text[quote_index - backslash_count - 1] == '\\') ++backslash_count;
  return backslash_count % 2 == 1;
}

}  // namespace

std::optional<size_t> JsonValueScanner::Scan(std::string_view text) {
  if (!text.empty() && text[0] != '{' && text[0] != '[' && text[0] != '"') {
    const size_t end = text.find_first_of(",]} \t\r\n", 1);
    return end == std::string_view::npos ? std::nullopt : std::optional(end);
  }
  size_t index = position_;
  while (index < text.size()) {
    if (is_in_string_) {
      index = text.find('"', index);
      if (index == std::string_view::npos) break;
      is_in_string_ = IsEscaped(text, index++);
    } else {
      // Setting bit 0x20 maps '[' to '{' and ']' to '}', and leaves '"' unchanged, so one
      // comparison handles both bracket types.
      const char c = static_cast<char>(text[index++] | 0x20);
      is_in_string_ = c == '"';
      depth_ += static_cast<int>(c == '{') - static_cast<int>(c == '}');
    }
    if (depth_ == 0 && !is_in_string_) {
      position_ = 0;
      return index;
    }
  }
  position_ = text.size();
  return std::nullopt;
}

void SkipJsonSeparators(std::string_view& text) {
  while (!text.empty() &&
         (text[0] == ',' || text[0] == ':' || static_cast<unsigned char>(text[0]) <= ' ')) {
    text.remove_prefix(1);
  }
}

std::optional<JsonMember> FindJsonMember(std::string_view text, std::string_view name) {
  const auto consume_value = [&text]() -> std::string_view {
    SkipJsonSeparators(text);
    const std::string_view value = text.substr(0, JsonValueScanner().Scan(text).value_or(0));
    text.remove_prefix(value.size());
    return value;
  };
  SkipJsonSeparators(text);
  if (!text.starts_with('{')) return std::nullopt;
  text.remove_prefix(1);
  for (std::string_view quoted_name = consume_value(); quoted_name.starts_with('"');
       quoted_name = consume_value()) {
    const std::string_view value = consume_value();
    if (value.empty()) break;
    if (quoted_name.substr(1, quoted_name.size() - 2) == name) {
      return JsonMember{.value = value, .member_text = {quoted_name.begin(), value.end()}};
    }
  }
  return std::nullopt;
}

}  // namespace trimtab::internal
