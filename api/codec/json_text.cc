#include "json_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "trimtab/api/json_string.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace codec_internal {
namespace {

using Element = simdjson::dom::element;
using ElementType = simdjson::dom::element_type;

// Each thread caches a parser for documents up to this size. A larger document uses a temporary
// parser, so that its buffers are freed.
constexpr size_t kMaxCachedParserBytes = size_t{64} << 10;

// Appends ".0" to each integer literal in `text` that overflows int64_t. Go prints floats below
// 1e21 without an exponent, and simdjson rejects an integer literal that needs more than 64 bits.
std::string MarkWideIntegersAsFloats(std::string_view text) {
  std::string marked_text;
  marked_text.reserve(text.size());
  while (!text.empty()) {
    size_t size = 1;
    bool is_overflow = false;
    if (text[0] == '"') {
      while (size < text.size() && text[size] != '"') size += text[size] == '\\' ? 2 : 1;
      size = std::min(size + 1, text.size());
    } else if (text[0] == '-' || absl::ascii_isdigit(text[0])) {
      size = std::min(text.find_first_not_of("0123456789+-.eE"), text.size());
      int64_t integer = 0;
      const auto [end, error] = std::from_chars(text.data(), text.data() + size, integer);
      is_overflow = error == std::errc::result_out_of_range && end == text.data() + size;
    }
    marked_text.append(text, 0, size).append(is_overflow ? ".0" : "");
    text.remove_prefix(size);
  }
  return marked_text;
}

void AppendNewlineAndIndent(int depth, std::string& out) {
  if (depth < 0) return;
  out += '\n';
  out.append(2 * static_cast<size_t>(depth), ' ');
}

// A negative `depth` selects compact output without whitespace.
void AppendIndentedJson(const Json& value, int depth, std::string& out) {
  const int child_depth = depth < 0 ? depth : depth + 1;
  const auto append_closing_bracket = [&](char bracket) {
    if (out.back() == ',') {
      out.pop_back();
      AppendNewlineAndIndent(depth, out);
    }
    out += bracket;
  };
  switch (value.type()) {
    case Json::Type::kNull:
      out += "null";
      return;
    case Json::Type::kBool:
      out += value.AsBool() ? "true" : "false";
      return;
    case Json::Type::kInt:
      return absl::StrAppend(&out, value.AsInt());
    case Json::Type::kDouble:
      return AppendDouble(value.AsDouble(), out);
    case Json::Type::kString:
      return internal::AppendQuoted(value.AsString(), out);
    case Json::Type::kArray:
      out += '[';
      for (const Json& element : value.AsArray()) {
        AppendNewlineAndIndent(child_depth, out);
        AppendIndentedJson(element, child_depth, out);
        out += ',';
      }
      return append_closing_bracket(']');
    case Json::Type::kMap:
      out += '{';
      for (const auto& [name, member] : value.AsMap()) {
        AppendNewlineAndIndent(child_depth, out);
        internal::AppendQuoted(name, out);
        out += depth < 0 ? ":" : ": ";
        AppendIndentedJson(member, child_depth, out);
        out += ',';
      }
      return append_closing_bracket('}');
  }
}

}  // namespace

absl::Status VisitParsedJson(std::string_view text,
                             absl::FunctionRef<absl::Status(Element)> callback) {
  thread_local simdjson::dom::parser cached_parser;
  simdjson::dom::parser temporary_parser;
  simdjson::dom::parser& parser =
      text.size() > kMaxCachedParserBytes ? temporary_parser : cached_parser;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != kMaxNesting) error = parser.allocate(text.size(), kMaxNesting);
  Element root;
  if (error == simdjson::SUCCESS) error = parser.parse(text.data(), text.size()).get(root);
  if (error == simdjson::NUMBER_ERROR) {
    const std::string marked_text = MarkWideIntegersAsFloats(text);
    error = parser.parse(marked_text.data(), marked_text.size()).get(root);
  }
  if (error == simdjson::DEPTH_ERROR) {
    return absl::InvalidArgumentError(StrCat("nested deeper than the limit of ", kMaxNesting));
  }
  if (error != simdjson::SUCCESS) {
    return absl::InvalidArgumentError(StrCat("invalid JSON: ", simdjson::error_message(error)));
  }
  return callback(root);
}

Json ConvertToJson(Element element) {
  switch (element.type()) {
    case ElementType::BOOL:
      return element.get_bool().value_unsafe();
    case ElementType::INT64:
      return element.get_int64().value_unsafe();
    case ElementType::UINT64:
    case ElementType::DOUBLE:
      return element.get_double().value_unsafe();
    case ElementType::STRING:
      return element.get_string().value_unsafe();
    case ElementType::ARRAY: {
      const simdjson::dom::array children = element.get_array().value_unsafe();
      Json::Array array;
      array.reserve(children.size());
      for (const Element child : children) array.push_back(ConvertToJson(child));
      return array;
    }
    case ElementType::OBJECT: {
      const simdjson::dom::object members = element.get_object().value_unsafe();
      Json::Map map;
      for (const auto [name, child] : members) {
        map.insert_or_assign(map.end(), std::string(name), ConvertToJson(child));
      }
      return map;
    }
    case ElementType::NULL_VALUE:
      break;
  }
  return nullptr;
}

void AppendDouble(double value, std::string& out) {
  if (!std::isfinite(value)) {
    out += "null";
    return;
  }
  // An integral value in the int64 range is printed as an integer, so that it is valid for an
  // integer field.
  const double magnitude = std::abs(value);
  const bool should_omit_exponent = magnitude == 0 || (magnitude >= 1e-6 && magnitude < 9e18);
  // Beyond 2^53, std::to_chars prints every exact digit, but Go prints the shortest round-trip
  // digits and pads them with zeros. The server would read the two as different integers.
  const bool is_zero_padded = should_omit_exponent && magnitude > 0x1p53;
  std::array<char, 40> buffer{};
  const std::chars_format format = should_omit_exponent && !is_zero_padded
                                       ? std::chars_format::fixed
                                       : std::chars_format::scientific;
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  if (!is_zero_padded) {
    out += text;
    return;
  }
  std::string digits(text.substr(0, text.find('e')));
  std::erase(digits, '.');
  digits.resize(StrCat(static_cast<int64_t>(value)).size(), '0');
  out += digits;
}

void AppendJson(const Json& value, std::string& out) { AppendIndentedJson(value, -1, out); }

}  // namespace codec_internal

absl::StatusOr<Json> Json::Parse(std::string_view text) {
  Json value;
  TRIMTAB_RETURN_IF_ERROR(codec_internal::VisitParsedJson(text, [&](simdjson::dom::element root) {
    value = codec_internal::ConvertToJson(root);
    return absl::OkStatus();
  }));
  return value;
}

std::string Json::Dump() const {
  std::string out;
  codec_internal::AppendJson(*this, out);
  return out;
}

std::string Json::DumpIndented() const {
  std::string out;
  codec_internal::AppendIndentedJson(*this, 0, out);
  return out;
}

}  // namespace trimtab
