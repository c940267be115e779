#include "settings/settings_section.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "trimtab/api/text.h"

namespace trimtab::runtime_internal {
namespace {

// Returns the case-insensitive Levenshtein distance between `from` and `to`.
size_t ComputeEditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t substitution_cost =
          diagonal + (absl::ascii_tolower(c) == absl::ascii_tolower(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({substitution_cost, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

SettingsSection::SettingsSection(const Json& map, std::string path, absl::Status& status)
    : map_(map), path_(std::move(path)), status_(status) {
  if (map.is_null() || map.is_map()) return;
  status_.Update(
      absl::InvalidArgumentError(StrCat(path_.empty() ? "the file" : path_, " must be a map")));
}

SettingsSection::~SettingsSection() {
  for (const auto& entry : map_.AsMap()) {
    const std::string& key = entry.first;
    if (std::ranges::contains(known_keys_, key)) continue;
    const auto compute_distance = [&](const std::string& name) {
      return ComputeEditDistance(key, name);
    };
    const auto nearest_key = std::ranges::min_element(known_keys_, {}, compute_distance);
    const bool is_similar = nearest_key != known_keys_.end() &&
                            compute_distance(*nearest_key) <= std::max<size_t>(2, key.size() / 3);
    status_.Update(absl::InvalidArgumentError(StrCat(
        GetKeyPath(key), " is unknown; ",
        is_similar
            ? StrCat("did you mean ", *nearest_key, "?")
            : StrCat(known_keys_.empty() ? "this section has no settings" : "expected one of: ",
                     absl::StrJoin(known_keys_, ", ")))));
  }
}

const Json& SettingsSection::ReadRaw(std::string_view key) {
  if (!std::ranges::contains(known_keys_, key)) known_keys_.emplace_back(key);
  return map_[key];
}

std::string SettingsSection::GetKeyPath(std::string_view key) const {
  return StrCat(path_, path_.empty() ? "" : ".", key);
}

void SettingsSection::ReportInvalidValue(std::string_view key, std::string_view expected) {
  status_.Update(absl::InvalidArgumentError(
      StrCat(GetKeyPath(key), " must be ", expected, ", not ", map_[key].Dump())));
}

void SettingsSection::Read(std::string_view key, int& target, int min_value, int max_value) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  if (value.type() != Json::Type::kInt || value.AsInt() < min_value || value.AsInt() > max_value) {
    return ReportInvalidValue(key, StrCat("an integer from ", min_value, " to ", max_value));
  }
  target = static_cast<int>(value.AsInt());
}

void SettingsSection::Read(std::string_view key, bool& target) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  if (value.type() != Json::Type::kBool) return ReportInvalidValue(key, "true or false");
  target = value.AsBool();
}

void SettingsSection::Read(std::string_view key, std::string& target) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  if (!value.is_string()) return ReportInvalidValue(key, "a string");
  target = value.AsString();
}

void SettingsSection::ReadPositive(std::string_view key, double& target) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  if (value.AsDouble() <= 0) return ReportInvalidValue(key, "a positive number");
  target = value.AsDouble();
}

void SettingsSection::ReadPositive(std::string_view key, absl::Duration& target) {
  Read(key, target);
  if (target == absl::ZeroDuration()) ReportInvalidValue(key, "longer than zero");
}

void SettingsSection::Read(std::string_view key, absl::Duration& target) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  const std::string text = value.is_string() ? value.AsString() : value.Dump();
  if (!absl::ParseDuration(text, &target) || target < absl::ZeroDuration()) {
    ReportInvalidValue(key, "a duration with a unit, such as 500ms, 30s or 1h30m");
  }
}

void SettingsSection::Read(std::string_view key, std::vector<std::string>& target) {
  const Json& value = ReadRaw(key);
  if (value.is_null()) return;
  if (!value.is_array() || !std::ranges::all_of(value.AsArray(), &Json::is_string)) {
    return ReportInvalidValue(key, "a list of strings, such as [a, b]");
  }
  for (const Json& text : value.AsArray()) target.push_back(text.AsString());
}

size_t SettingsSection::ReadChoice(std::string_view key, size_t default_index,
                                   std::initializer_list<std::string_view> names) {
  const Json& value = ReadRaw(key);
  const auto* position = std::ranges::find(names, value.AsString());
  if (position != names.end()) return position - names.begin();
  if (!value.is_null())
    ReportInvalidValue(key, StrCat("one of ", absl::StrJoin(names, ", ", absl::StreamFormatter())));
  return default_index;
}

}  // namespace trimtab::runtime_internal
