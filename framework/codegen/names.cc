#include "names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/text.h"

namespace trimtab::codegen {
namespace {

// Keywords, and the lower-case macros that compilers and the C library define.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum errno explicit"
    " export extern false float for friend goto i386 if inline int int32_t int64_t linux long"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
    " register reinterpret_cast requires return short signed sizeof static static_assert"
    " static_cast stderr stdin stdout struct switch template this thread_local throw true try"
    " typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t while"
    " xor xor_eq ";

bool IsReserved(std::string_view name) { return kReservedWords.contains(StrCat(" ", name, " ")); }

bool IsIdentifier(const std::string& name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) && !IsReserved(name) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Returns whether a camelCase word starts at `name[i]`. An acronym, such as "CIDRs", is one word.
bool StartsWord(std::string_view name, size_t i) {
  if (i == 0 || !absl::ascii_isupper(name[i])) return false;
  if (!absl::ascii_isupper(name[i - 1])) return true;
  const auto is_lower_at = [&](size_t index) {
    return index < name.size() && absl::ascii_islower(name[index]);
  };
  const bool is_plural_acronym = is_lower_at(i + 1) && name[i + 1] == 's' && !is_lower_at(i + 2);
  return is_lower_at(i + 1) && !is_plural_acronym;
}

}  // namespace

std::string MakeMemberName(std::string_view json_name) {
  std::string name;
  bool needs_separator = false;
  for (size_t i = 0; i < json_name.size(); ++i) {
    const bool is_alphanumeric = absl::ascii_isalnum(json_name[i]);
    needs_separator = needs_separator || !is_alphanumeric || StartsWord(json_name, i);
    if (!is_alphanumeric) continue;
    if (std::exchange(needs_separator, false) && !name.empty()) name += '_';
    name += absl::ascii_tolower(json_name[i]);
  }
  if (name.empty()) return "field";
  if (absl::ascii_isdigit(name[0])) return StrCat("field_", name);
  return IsReserved(name) ? StrCat(name, "_") : name;
}

std::string MakeTypeName(std::string_view json_name) {
  std::string name;
  bool should_capitalize = true;
  for (const char c : json_name) {
    if (absl::ascii_isalnum(c)) name += should_capitalize ? absl::ascii_toupper(c) : c;
    should_capitalize = !absl::ascii_isalnum(c);
  }
  return name.empty() ? "Field" : name;
}

bool IsNamespaceName(std::string_view name) {
  const std::vector<std::string> parts = absl::StrSplit(ToAbslStringView(name), "::");
  return std::ranges::all_of(parts, IsIdentifier);
}

std::string MakeUniqueName(const std::string& name, std::set<std::string>& used_names) {
  std::string unique_name = name;
  for (int number = 2; !used_names.insert(unique_name).second; ++number)
    unique_name = StrCat(name, number);
  return unique_name;
}

std::string FormatStringLiteral(std::string_view text) {
  return StrCat("\"", absl::StrReplaceAll(absl::CEscape(ToAbslStringView(text)), {{"?", "\\?"}}),
                "\"");
}

}  // namespace trimtab::codegen
