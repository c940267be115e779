#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "trimtab/api/json_string.h"
#include "trimtab/api/yaml.h"
#include "yaml_scalar.h"

namespace trimtab {
namespace {

// A longer key is written in YAML's explicit key syntax. An implicit key (without "? ") is limited
// to 1,024 characters, and escaping expands a byte to at most four.
constexpr size_t kMaxImplicitKeyBytes = 253;

// Returns whether every parser reads the unquoted `text` as the same string. Some parsers also
// resolve dates and "12:30" to other types.
bool IsSafePlainScalar(const std::string& text) {
  const auto is_safe = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-_./:@ ").find(c) != std::string_view::npos;
  };
  return codec_internal::ResolvePlainScalar(text).is_string() &&
         (absl::ascii_isalpha(text[0]) || text[0] == '/') && std::ranges::all_of(text, is_safe) &&
         text.back() != ' ';
}

// Returns whether a double-quoted scalar preserves `text`. yaml-cpp writes U+FFFD for a
// noncharacter such as U+FFFF, and for bytes that aren't UTF-8.
bool IsQuotingLossless(const std::string& text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return true;
  const auto count_replacement_characters = [](std::string in) {
    return absl::StrReplaceAll({{"\uFFFD", ""}}, &in);
  };
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  return count_replacement_characters(emitter.c_str()) == count_replacement_characters(text);
}

bool HasYamlUnsafeCodePoint(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (internal::MatchYamlUnsafeCodePoint(text).size_bytes > 0) return true;
  }
  return false;
}

// Formats a number or a boolean. Adds ".0" before an exponent, because YAML 1.1 reads 1e+20 as a
// string, and 1.0e+20 as a number.
std::string FormatYamlScalar(const Json& value) {
  std::string text = value.Dump();
  if (value.type() == Json::Type::kDouble && text.contains('e') && !text.contains('.')) {
    text.insert(text.find('e'), ".0");
  }
  return text;
}

void EmitString(const std::string& text, YAML::Emitter& out) {
  if (IsSafePlainScalar(text)) {
    out << text;
  } else if (IsQuotingLossless(text)) {
    if (HasYamlUnsafeCodePoint(text)) out << YAML::EscapeNonAscii;
    out << YAML::DoubleQuoted << text;
  } else {
    out << YAML::Binary(reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
}

void EmitValue(const Json& value, YAML::Emitter& out) {
  if (value.is_string()) return EmitString(value.AsString(), out);
  if (value.is_array()) {
    if (value.AsArray().empty()) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Json& element : value.AsArray()) EmitValue(element, out);
    out << YAML::EndSeq;
  } else if (value.is_map()) {
    if (value.AsMap().empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [name, member] : value.AsMap()) {
      if (name.size() > kMaxImplicitKeyBytes) out << YAML::LongKey;
      EmitString(name, out);
      EmitValue(member, out);
    }
    out << YAML::EndMap;
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << FormatYamlScalar(value);
  }
}

}  // namespace

std::string DumpYaml(const Json& value) {
  YAML::Emitter out;
  EmitValue(value, out);
  return std::string(out.c_str(), out.size()) + "\n";
}

}  // namespace trimtab
