// Quoting of JSON strings, shared by the codec and the log.

#ifndef TRIMTAB_API_JSON_STRING_H_
#define TRIMTAB_API_JSON_STRING_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace trimtab::internal {

struct CodePoint {
  uint32_t value = 0;
  size_t size_bytes = 0;  // The length of its UTF-8 encoding.
};

// Returns the code point that starts `text`, if JSON allows it unescaped but a YAML 1.1 parser
// rejects it or reads it as a line break. Otherwise `size_bytes` is zero.
CodePoint MatchYamlUnsafeCodePoint(std::string_view text);

// Appends `text` as a JSON string. Also escapes the code points that are unsafe in YAML, because
// the API server parses the body of an apply as YAML.
void AppendQuoted(std::string_view text, std::string& out);

}  // namespace trimtab::internal

#endif  // TRIMTAB_API_JSON_STRING_H_
