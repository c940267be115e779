#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/selector.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

bool HasFieldValue(const Json& object, const std::string& path, const std::string& value) {
  const Json* field = &object;
  for (const absl::string_view name : absl::StrSplit(path, '.'))
    field = &(*field)[ToStdStringView(name)];
  // The JSON encoding omits zero values, so an absent field matches "", "false" and "0".
  if (field->is_null()) return value.empty() || value == "false" || value == "0";
  return value == (field->is_string() ? field->AsString() : field->Dump());
}

}  // namespace

absl::StatusOr<FieldSelector> FieldSelector::Parse(std::string_view text) {
  const auto make_error = [&](std::string_view reason) {
    return absl::InvalidArgumentError(StrCat("field selector \"", text, "\": ", reason));
  };
  FieldSelector selector;
  // Each iteration parses one term, and leaves `i` at the comma after it.
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t operator_index = text.find_first_of("=,", i);
    if (operator_index == std::string_view::npos || operator_index == i ||
        text[operator_index] != '=') {
      return make_error("expected terms such as spec.nodeName=a or status.phase!=Failed");
    }
    Term term{
        .path = std::string(text.substr(i, operator_index - i)), .value = "", .is_equality = true};
    if (term.path.ends_with('!')) {
      term.path.pop_back();
      term.is_equality = false;
    }
    i = operator_index +
        (term.is_equality && text.substr(operator_index).starts_with("==") ? 2 : 1);
    for (; i < text.size() && text[i] != ','; ++i) {
      if (text[i] == '=' || (text[i] == '\\' && text.substr(++i).find_first_of("\\,=") != 0)) {
        return make_error("in a value, write \\\\, \\, and \\= for those characters");
      }
      term.value += text[i];
    }
    selector.terms_.push_back(std::move(term));
  }
  return selector;
}

FieldSelector::FieldSelector(
    std::initializer_list<std::pair<std::string, std::string>> values_by_path) {
  for (const auto& [path, value] : values_by_path) terms_.push_back({path, value, true});
}

bool FieldSelector::Matches(const Json& object) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    return HasFieldValue(object, term.path, term.value) == term.is_equality;
  });
}

std::string FieldSelector::ToString() const {
  std::string text;
  for (const Term& term : terms_) {
    text += StrCat(text.empty() ? "" : ",", term.path, term.is_equality ? "=" : "!=",
                   absl::StrReplaceAll(term.value, {{"\\", "\\\\"}, {",", "\\,"}, {"=", "\\="}}));
  }
  return text;
}

}  // namespace trimtab
