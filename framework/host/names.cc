#include "trimtab/host/names.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "trimtab/api/text.h"

namespace trimtab {
namespace {

bool IsDnsLabel(std::string_view name, size_t max_length) {
  return !name.empty() && name.size() <= max_length && name.front() != '-' && name.back() != '-' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

}  // namespace

absl::Status CheckNamespaceName(std::string_view name) {
  constexpr size_t kMaxLength = 63;
  if (IsDnsLabel(name, kMaxLength)) return absl::OkStatus();
  return absl::InvalidArgumentError(StrCat("invalid namespace \"", name, "\": must be at most ",
                                           kMaxLength,
                                           " lower-case letters, digits and inner dashes"));
}

absl::Status CheckLeaseName(std::string_view name) {
  const auto is_label = [](const auto& label) {
    return IsDnsLabel(std::string_view(label), kMaxInstallationNameLength);
  };
  if (!name.empty() && name.size() <= kMaxInstallationNameLength &&
      std::ranges::all_of(std::views::split(name, '.'), is_label))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      StrCat("invalid installation name \"", name, "\": must be at most ",
             kMaxInstallationNameLength, " lower-case letters, digits, and inner dashes and dots"));
}

absl::Status CheckInstallationName(std::string_view name) {
  if (IsDnsLabel(name, kMaxInstallationNameLength) && absl::ascii_isalpha(name.front()))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      StrCat("invalid installation name \"", name, "\": must start with a letter, and be at most ",
             kMaxInstallationNameLength, " lower-case letters, digits and inner dashes"));
}

}  // namespace trimtab
