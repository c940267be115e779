#include "trimtab/api/selector.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

using Operator = Selector::Operator;
using Requirement = Selector::Requirement;

constexpr size_t kMaxLabelNameLength = 63;  // Also the limit of a label value.
constexpr size_t kMaxLabelPrefixLength = 253;

bool IsValidLabelName(std::string_view text, size_t max_length) {
  return !text.empty() && text.size() <= max_length && absl::ascii_isalnum(text.front()) &&
         absl::ascii_isalnum(text.back()) && std::ranges::all_of(text, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

absl::Status ValidateRequirement(const Requirement& requirement) {
  const std::string_view key = requirement.key;
  const size_t slash = key.find('/');
  if (!IsValidLabelName(key.substr(slash + 1), kMaxLabelNameLength) ||
      (slash != std::string_view::npos &&
       !IsValidLabelName(key.substr(0, slash), kMaxLabelPrefixLength))) {
    return absl::InvalidArgumentError(StrCat("\"", key, "\" is not a valid label key"));
  }
  const bool is_existence_test =
      requirement.op == Operator::kExists || requirement.op == Operator::kDoesNotExist;
  if (is_existence_test != requirement.values.empty()) {
    return absl::InvalidArgumentError(
        StrCat("the operator for \"", key,
               is_existence_test ? "\" takes no values" : "\" requires values"));
  }
  for (const std::string& value : requirement.values) {
    if (!value.empty() && !IsValidLabelName(value, kMaxLabelNameLength)) {
      return absl::InvalidArgumentError(StrCat("\"", value, "\" is not a valid label value"));
    }
    int64_t number = 0;
    if (requirement.op >= Operator::kGreater && !absl::SimpleAtoi(value, &number)) {
      return absl::InvalidArgumentError(StrCat("> and < require an integer, got \"", value, "\""));
    }
  }
  return absl::OkStatus();
}

bool MatchesRequirement(const Requirement& requirement, std::optional<std::string_view> value) {
  const auto is_in_values = [&] {
    return value && std::ranges::find(requirement.values, *value) != requirement.values.end();
  };
  switch (requirement.op) {
    case Operator::kIn:
      return is_in_values();
    case Operator::kNotIn:
      return !is_in_values();
    case Operator::kExists:
      return value.has_value();
    case Operator::kDoesNotExist:
      return !value;
    default:
      int64_t actual = 0;
      int64_t bound = 0;
      return value && absl::SimpleAtoi(ToAbslStringView(*value), &actual) &&
             absl::SimpleAtoi(requirement.values[0], &bound) &&
             (requirement.op == Operator::kGreater ? actual > bound : actual < bound);
  }
}

std::string FormatRequirement(const Requirement& requirement) {
  const auto& [key, op, values] = requirement;
  const std::string list = absl::StrJoin(values, ",");
  switch (op) {
    case Operator::kIn:
      return values.size() == 1 ? StrCat(key, "=", list) : StrCat(key, " in (", list, ")");
    case Operator::kNotIn:
      return values.size() == 1 ? StrCat(key, "!=", list) : StrCat(key, " notin (", list, ")");
    case Operator::kExists:
      return key;
    case Operator::kDoesNotExist:
      return StrCat("!", key);
    default:
      return StrCat(key, op == Operator::kGreater ? ">" : "<", list);
  }
}

// Reads the requirements of a label selector from text. It doesn't validate keys or values.
class SelectorParser {
 public:
  explicit SelectorParser(std::string_view text) : remaining_(text) {}

  bool AtEnd() { return SkipWhitespace().empty(); }

  bool Consume(std::string_view token) {
    if (!SkipWhitespace().starts_with(token)) return false;
    remaining_.remove_prefix(token.size());
    return true;
  }

  std::optional<Requirement> ParseRequirement() {
    if (Consume("!")) return Requirement{ParseWord(), Operator::kDoesNotExist};
    std::string key = ParseWord();
    if (Consume("!=")) return Requirement{key, Operator::kNotIn, {ParseWord()}};
    if (Consume("==") || Consume("=")) return Requirement{key, Operator::kIn, {ParseWord()}};
    if (Consume(">")) return Requirement{key, Operator::kGreater, {ParseWord()}};
    if (Consume("<")) return Requirement{key, Operator::kLess, {ParseWord()}};
    const std::string word = ParseWord();
    if (word.empty()) return Requirement{key, Operator::kExists};
    if ((word != "in" && word != "notin") || !Consume("(")) return std::nullopt;
    Requirement set{key, word == "in" ? Operator::kIn : Operator::kNotIn, {ParseWord()}};
    while (Consume(",")) set.values.push_back(ParseWord());
    return Consume(")") ? std::optional(set) : std::nullopt;
  }

 private:
  std::string_view SkipWhitespace() {
    return remaining_ =
               ToStdStringView(absl::StripLeadingAsciiWhitespace(ToAbslStringView(remaining_)));
  }

  std::string ParseWord() {
    std::string word(SkipWhitespace().substr(0, SkipWhitespace().find_first_of(" \t\r\n,()=!<>")));
    remaining_.remove_prefix(word.size());
    return word;
  }

  std::string_view remaining_;
};

}  // namespace

absl::StatusOr<Selector> Selector::Parse(std::string_view text) {
  Selector selector;
  const std::string context = StrCat("label selector \"", text, "\"");
  for (SelectorParser parser(text); !parser.AtEnd();) {
    const bool has_separator = selector.empty() || parser.Consume(",");
    std::optional<Requirement> requirement = parser.ParseRequirement();
    if (!has_separator || !requirement) {
      return absl::InvalidArgumentError(StrCat(
          context, ": expected terms such as app=web, tier in (a,b) or !canary, with commas"));
    }
    TRIMTAB_RETURN_IF_ERROR(Annotate(ValidateRequirement(*requirement), context));
    selector.requirements_.push_back(*std::move(requirement));
  }
  return selector;
}

absl::StatusOr<Selector> Selector::From(const meta::v1::LabelSelector& selector) {
  constexpr std::array<std::string_view, 4> kOperatorNames = {"In", "NotIn", "Exists",
                                                              "DoesNotExist"};
  Selector result(selector.match_labels);
  for (const meta::v1::LabelSelectorRequirement& expression : selector.match_expressions) {
    const auto* name = std::ranges::find(kOperatorNames, expression.operator_);
    if (name == kOperatorNames.end()) {
      return absl::InvalidArgumentError(StrCat(
          "\"", expression.operator_, "\" is not one of In, NotIn, Exists and DoesNotExist"));
    }
    result.requirements_.push_back(
        {expression.key, static_cast<Operator>(name - kOperatorNames.begin()), expression.values});
  }
  TRIMTAB_RETURN_IF_ERROR(result.ToString().status());
  return result;
}

absl::StatusOr<Selector> Selector::From(const Box<meta::v1::LabelSelector>& selector) {
  // The selector syntax cannot express "match nothing", so use contradictory requirements.
  return selector ? From(*selector) : Parse("nothing,!nothing");
}

Selector::Selector(const Map<std::string>& labels) {
  for (const auto& [key, value] : labels) requirements_.push_back({key, Operator::kIn, {value}});
}

Selector::Selector(std::initializer_list<std::pair<const std::string, std::string>> labels)
    : Selector(Map<std::string>(labels)) {}

bool Selector::Matches(const Map<std::string>& labels) const {
  return Matches([&](std::string_view key) -> std::optional<std::string_view> {
    const auto label = labels.find(std::string(key));
    if (label == labels.end()) return std::nullopt;
    return label->second;
  });
}

bool Selector::Matches(Lookup get_label) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    return MatchesRequirement(requirement, get_label(requirement.key));
  });
}

absl::StatusOr<std::string> Selector::ToString() const {
  std::string text;
  for (const Requirement& requirement : requirements_) {
    TRIMTAB_RETURN_IF_ERROR(ValidateRequirement(requirement));
    text += StrCat(text.empty() ? "" : ",", FormatRequirement(requirement));
  }
  return text;
}

}  // namespace trimtab
