#include <simdjson.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"
#include "trimtab/api/yaml.h"
#include "yaml_scalar.h"
#include "yaml_source.h"

namespace trimtab {
namespace {

// The tag that yaml-cpp gives to an unquoted scalar without an explicit tag.
constexpr std::string_view kPlainScalarTag = "?";

// A value with its approximate size and nesting height, which are used to limit alias expansion.
struct Node {
  Json value;
  size_t bytes = sizeof(Json);
  int height = 0;
};

// Returns `text` with each stray Latin-1 byte 0xA0 or 0x85 converted to UTF-8. yaml-cpp decodes the
// escapes \_ and \N to those single bytes.
std::string ConvertLatin1EscapesToUtf8(std::string_view text) {
  std::string utf8;
  int continuation_bytes = 0;
  for (const char c : text) {
    if (continuation_bytes-- <= 0) {
      if (c == '\xA0' || c == '\x85') utf8 += '\xC2';
      continuation_bytes = std::countl_one(static_cast<unsigned char>(c)) - 1;
    }
    utf8 += c;
  }
  return utf8;
}

// Formats `error` with its line number. Replaces yaml-cpp's message if the cause is one that it
// doesn't identify, such as invisible whitespace.
std::string FormatParseError(const YAML::Exception& error, std::string_view text) {
  // ParseYamlDocuments appends a comment line to the parser's input, so the line number is clamped
  // to the last line of `text`.
  const std::string prefix =
      StrCat("line ", std::min<int64_t>(error.mark.line, std::ranges::count(text, '\n')) + 1, ": ");
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) return prefix + "unterminated quoted string";
  if (text.starts_with("```")) return "line 1: unexpected Markdown code fence; remove it";
  int line_number = 0;
  for (const absl::string_view line : absl::StrSplit(ToAbslStringView(text), '\n')) {
    if (line_number++ > error.mark.line) break;
    if (line_number < error.mark.line) continue;
    if (ToStdStringView(line).substr(0, line.find_first_not_of(" \t")).find('\t') !=
        std::string_view::npos) {
      return StrCat("line ", line_number, ": tab in indentation; use spaces");
    }
    if (line.find(":\xC2\xA0") != absl::string_view::npos) {
      return StrCat("line ", line_number,
                    ": no-break space (U+00A0) after a colon; use an ASCII space");
    }
  }
  return prefix + error.msg;
}

// yaml-cpp scans to the end of a flow collection that could be a key before it emits any event, and
// buffers 200 bytes per token. This input buffer throws once that lookahead exceeds
// kMaxLookaheadTokens.
class LookaheadLimitedBuffer : public std::stringbuf {
 public:
  using std::stringbuf::stringbuf;

  void OnProgress(const YAML::Mark& mark) {
    mark_ = mark;
    lookahead_token_count_ = 0;
  }

 private:
  std::streamsize xsgetn(char* text, std::streamsize capacity) override {
    const std::streamsize size = std::stringbuf::xsgetn(text, capacity);
    lookahead_token_count_ +=
        std::count_if(text, text + size, [](char c) { return c == '[' || c == '{' || c == ','; });
    if (lookahead_token_count_ <= kMaxLookaheadTokens) return size;
    throw YAML::ParserException(
        mark_, StrCat("a value is nested deeper than the limit of ", kMaxNesting,
                      ", or exceeds the limit of ", kMaxLookaheadTokens, " brackets and commas"));
  }

  static constexpr int64_t kMaxLookaheadTokens = 1 << 20;  // More than a ConfigMap can hold.

  YAML::Mark mark_;
  int64_t lookahead_token_count_ = 0;
};

// Builds a document from yaml-cpp's events. Like yaml-cpp, it reports errors by throwing.
class DocumentBuilder : public YAML::EventHandler {
 public:
  DocumentBuilder(std::string_view text, LookaheadLimitedBuffer& source)
      : text_(text),
        source_(source),
        has_latin1_escapes_(text.contains("\\_") || text.contains("\\N")) {}

  YamlDocument TakeDocument() { return std::exchange(document_, {}); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp doesn't consume an unexpected token, and would emit empty documents indefinitely.
    if (mark.pos == last_document_position_) ThrowParseError(mark, "unexpected character");
    last_document_position_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { AddNode(mark, anchor, {}); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto anchor_entry = anchors_.find(anchor);
    if (anchor_entry == anchors_.end())
      ThrowParseError(mark, "recursive alias: it refers to a node that contains it");
    AccountForCopy(mark, anchor_entry->second);
    AddNode(mark, YAML::NullAnchor, anchor_entry->second);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& scanned_text) override {
    std::string text = has_latin1_escapes_ && tag != kPlainScalarTag
                           ? ConvertLatin1EscapesToUtf8(scanned_text)
                           : scanned_text;
    if (codec_internal::IsMissingTrailingNewline(
            text_.substr(std::min<size_t>(mark.pos, text_.size())), text)) {
      text += '\n';
    }
    if (!simdjson::validate_utf8(text)) ThrowParseError(mark, "the text is not UTF-8");
    if (tag == kPlainScalarTag && text == "<<" && !open_containers_.empty() &&
        open_containers_.back().expects_key()) {
      open_containers_.back().is_merge_key = true;
    }
    AddNode(mark, anchor,
            {.value = ResolveScalar(mark, tag, text), .bytes = sizeof(Json) + text.size()});
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    OpenContainer(mark, anchor, Json::Array());
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    OpenContainer(mark, anchor, Json::Map());
  }
  void OnSequenceEnd() override { CloseContainer(); }
  void OnMapEnd() override { CloseContainer(); }

 private:
  // A sequence or map whose end has not been parsed yet.
  struct Container {
    bool expects_key() const { return node.value.is_map() && !key; }

    Node node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::optional<std::string> key{};
    bool is_merge_key = false;
  };

  [[noreturn]] static void ThrowParseError(const YAML::Mark& mark, const std::string& message) {
    throw YAML::ParserException(mark, message);
  }

  static Json ResolveScalar(const YAML::Mark& mark, std::string_view tag, const std::string& text) {
    constexpr std::string_view kStandardTagPrefix = "tag:yaml.org,2002:";
    const std::string_view name =
        tag.starts_with(kStandardTagPrefix) ? tag.substr(kStandardTagPrefix.size()) : "";
    if (name == "binary") {
      std::string bytes;
      if (!absl::Base64Unescape(text, &bytes))
        ThrowParseError(mark, "!!binary is not valid base64");
      return bytes;
    }
    if (tag != kPlainScalarTag && name != "int" && name != "float" && name != "bool" &&
        name != "null") {
      return text;
    }
    Json value = codec_internal::ResolvePlainScalar(text);
    if (!std::isfinite(value.AsDouble()))
      ThrowParseError(mark, StrCat(text, " cannot be represented in JSON; quote it"));
    return value;
  }

  // Counts a copy of `copied_node` against kMaxAliasBytes.
  void AccountForCopy(const YAML::Mark& mark, const Node& copied_node) {
    copied_bytes_ += copied_node.bytes;
    if (copied_bytes_ > kMaxAliasBytes) {
      ThrowParseError(mark,
                      StrCat("aliases expand beyond the limit of ", kMaxAliasBytes >> 20, " MiB"));
    }
  }

  void CheckDepth(const YAML::Mark& mark, int height) const {
    if (std::ssize(open_containers_) + height >= kMaxNesting) {
      ThrowParseError(mark, StrCat("nested deeper than the limit of ", kMaxNesting));
    }
  }

  void OpenContainer(const YAML::Mark& mark, YAML::anchor_t anchor, Json empty_container) {
    CheckDepth(mark, 1);
    open_containers_.push_back({.node = {.value = std::move(empty_container), .height = 1},
                                .mark = mark,
                                .anchor = anchor});
  }

  void CloseContainer() {
    Container container = std::move(open_containers_.back());
    open_containers_.pop_back();
    AddNode(container.mark, container.anchor, std::move(container.node));
  }

  // As in kubectl, merged members override those that precede the merge key, and in a list of maps
  // the earlier map takes precedence.
  static void ApplyMergeKey(const YAML::Mark& mark, const Json& source, Json::Map& target) {
    const Json::Array& list = source.AsArray();
    if (!source.is_map() && !(source.is_array() && std::ranges::all_of(list, &Json::is_map))) {
      ThrowParseError(mark, "<< takes a map or a list of maps");
    }
    std::for_each(list.rbegin(), list.rend(),
                  [&](const Json& map) { ApplyMergeKey(mark, map, target); });
    for (const auto& [name, member] : source.AsMap()) target[name] = member;
  }

  void AddNode(const YAML::Mark& mark, YAML::anchor_t anchor, Node node) {
    source_.OnProgress(mark);
    CheckDepth(mark, node.height);
    if (anchor != YAML::NullAnchor) {
      AccountForCopy(mark, node);
      anchors_[anchor] = node;
    }
    if (open_containers_.empty()) {
      document_ = {.value = std::move(node.value), .line = mark.line + 1};
      return;
    }
    Container& parent = open_containers_.back();
    parent.node.bytes += node.bytes;
    parent.node.height = std::max(parent.node.height, node.height + 1);
    if (parent.node.value.is_array()) {
      parent.node.value.MutableArray().push_back(std::move(node.value));
    } else if (!parent.key) {
      if (node.height > 0 || node.value.is_null()) {
        ThrowParseError(mark, "a key must be a string, a number or a boolean");
      }
      parent.key = node.value.is_string() ? node.value.AsString() : node.value.Dump();
    } else {
      if (std::exchange(parent.is_merge_key, false)) {
        ApplyMergeKey(mark, node.value, parent.node.value.MutableMap());
      } else {
        parent.node.value.Mutable(*parent.key) = std::move(node.value);
      }
      parent.key.reset();
    }
  }

  const std::string_view text_;
  LookaheadLimitedBuffer& source_;
  const bool has_latin1_escapes_;
  YamlDocument document_;
  std::vector<Container> open_containers_;
  std::map<YAML::anchor_t, Node> anchors_;
  size_t copied_bytes_ = 0;
  int last_document_position_ = -1;
};

}  // namespace

absl::StatusOr<std::vector<YamlDocument>> ParseYamlDocuments(std::string_view text) {
  std::vector<YamlDocument> documents;
  TRIMTAB_ASSIGN_OR_RETURN(std::string decoded_text, codec_internal::DecodeYamlSource(text));
  // The JSON parser is much faster, and supports escapes that YAML lacks.
  if (ToStdStringView(absl::StripLeadingAsciiWhitespace(decoded_text)).starts_with('{')) {
    if (absl::StatusOr<Json> json = Json::Parse(decoded_text); json.ok()) {
      documents.push_back({.value = *std::move(json)});
      return documents;
    }
  }
  // A lone CR ends a line in YAML, but yaml-cpp would read such a file as one line, or one comment.
  if (!decoded_text.contains('\n')) std::ranges::replace(decoded_text, '\r', '\n');
  if (const size_t position = decoded_text.find('\0'); position != std::string::npos) {
    return absl::InvalidArgumentError(
        StrCat("line ", 1 + std::count(decoded_text.data(), decoded_text.data() + position, '\n'),
               ": the text has a NUL byte; save it as UTF-8"));
  }
  // Append a missing final newline, as kubectl does. It affects the value of a block scalar that
  // ends the file.
  const size_t size_bytes = decoded_text.size();
  if (!decoded_text.ends_with('\n')) decoded_text += '\n';
  // yaml-cpp accepts a quoted scalar that is unterminated after the last line break, and includes
  // the rest of the file in it. Appending a comment makes yaml-cpp report the error.
  LookaheadLimitedBuffer source(decoded_text + "#");
  std::istream stream(&source);
  try {
    YAML::Parser parser(stream);
    for (DocumentBuilder builder(decoded_text, source); parser.HandleNextDocument(builder);) {
      YamlDocument document = builder.TakeDocument();
      if (!document.value.is_null()) documents.push_back(std::move(document));
    }
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(FormatParseError(error, decoded_text.substr(0, size_bytes)));
  }
  return documents;
}

std::vector<YamlDocument> FlattenLists(std::vector<YamlDocument> documents) {
  constexpr std::string_view kListSuffix = "List";
  std::vector<YamlDocument> flattened_documents;
  for (auto& [value, line] : documents) {
    const std::string& kind = value["kind"].AsString();
    if (!kind.ends_with(kListSuffix) || !value.contains("items")) {
      flattened_documents.push_back({.value = std::move(value), .line = line});
      continue;
    }
    for (Json& item : value.Mutable("items").MutableArray()) {
      // The API server omits apiVersion and kind from the items of a typed list, such as PodList.
      if (kind != "List" && item.is_map() && !item.contains("kind")) {
        item.Mutable("apiVersion") = value["apiVersion"];
        item.Mutable("kind") = kind.substr(0, kind.size() - kListSuffix.size());
      }
      flattened_documents.push_back({.value = std::move(item), .line = line});
    }
  }
  return flattened_documents;
}

absl::StatusOr<Json> ParseYaml(std::string_view text) {
  TRIMTAB_ASSIGN_OR_RETURN(std::vector<YamlDocument> documents, ParseYamlDocuments(text));
  if (documents.size() > 1) {
    return absl::InvalidArgumentError(
        StrCat("line ", documents[1].line, ": a second document starts here, but one is expected"));
  }
  return documents.empty() ? Json() : std::move(documents[0].value);
}

}  // namespace trimtab
