#include "yaml_source.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>

namespace trimtab::codec_internal {
namespace {

constexpr std::string_view kYamlWhitespace = " \t\r\n";

// Returns the suffix of `text` that starts at `position`, or an empty view for npos.
std::string_view GetSuffix(std::string_view text, size_t position) {
  return text.substr(std::min(position, text.size()));
}

// Skips the anchor, the tag and the comments that can precede a node's content.
std::string_view SkipNodeProperties(std::string_view source) {
  while (source.starts_with('&') || source.starts_with('!') || source.starts_with('#')) {
    source = GetSuffix(source, source.find_first_of(source[0] == '#' ? "\n" : kYamlWhitespace));
    source = GetSuffix(source, source.find_first_not_of(kYamlWhitespace));
  }
  return source;
}

absl::StatusOr<std::string> DecodeUtf16(std::string_view bytes, bool is_big_endian) try {
  if (bytes.size() % 2 != 0) throw boost::locale::conv::conversion_error();
  std::u16string code_units;
  for (size_t i = 0; i < bytes.size(); i += 2) {
    const auto first_byte = static_cast<unsigned char>(bytes[i]);
    const auto second_byte = static_cast<unsigned char>(bytes[i + 1]);
    code_units += static_cast<char16_t>(is_big_endian ? first_byte << 8 | second_byte
                                                      : second_byte << 8 | first_byte);
  }
  return boost::locale::conv::utf_to_utf<char>(code_units, boost::locale::conv::stop);
} catch (const boost::locale::conv::conversion_error&) {
  return absl::InvalidArgumentError(
      "the text has a UTF-16 byte-order mark, but is not valid UTF-16");
}

}  // namespace

absl::StatusOr<std::string> DecodeYamlSource(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (is_big_endian || bytes.starts_with("\xFF\xFE"))
    return DecodeUtf16(bytes.substr(2), is_big_endian);
  return std::string(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

bool IsMissingTrailingNewline(std::string_view source, std::string_view value) {
  if (!value.ends_with('\n')) return false;
  source = SkipNodeProperties(source);
  const std::string_view header = source.substr(0, source.find_first_of(kYamlWhitespace));
  if (!header.starts_with('>') || !header.contains('+')) return false;

  // yaml-cpp drops no newline if the scalar has no content, or if its last line has extra
  // indentation.
  const std::string_view content = value.substr(0, value.find_last_not_of('\n') + 1);
  const std::string_view last_line = content.substr(content.rfind('\n') + 1);
  if (last_line.empty() || last_line[0] == ' ' || last_line[0] == '\t') return false;

  // Find the content's last line in `source` by skipping one byte for each non-whitespace byte of
  // `content`. Folding changes only whitespace.
  source = GetSuffix(source, source.find('\n'));
  for (const char byte : content) {
    if (kYamlWhitespace.contains(byte)) continue;
    source = GetSuffix(GetSuffix(source, source.find_first_not_of(kYamlWhitespace)), 1);
  }
  source = GetSuffix(GetSuffix(source, source.find('\n')), 1);
  return GetSuffix(source, source.find_first_not_of(" \r")).starts_with('\n');
}

}  // namespace trimtab::codec_internal
