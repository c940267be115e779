#include "trimtab/codegen/project.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "trimtab/api/files.h"
#include "trimtab/api/status.h"
#include "trimtab/api/text.h"

namespace trimtab::codegen {
namespace {

namespace fs = std::filesystem;

// Returns the name and content of each file in templates/.
const std::vector<std::pair<std::string_view, std::string_view>>& GetTemplates() {
  static const auto* const kTemplates =
      new std::vector<std::pair<std::string_view, std::string_view>>{
#include "templates.inc"
      };
  return *kTemplates;
}

absl::Status ValidateProjectOptions(const ProjectOptions& options) {
  constexpr size_t kMaxKindLength = 50;  // Names derived from the kind must fit in 63 characters.
  const std::string& kind = options.kind;
  if (!absl::ascii_isupper(kind[0]) || kind.size() > kMaxKindLength ||
      !std::ranges::all_of(kind, absl::ascii_isalnum)) {
    return absl::InvalidArgumentError(
        StrCat("--kind \"", kind, "\" must be one CamelCase word, such as Website"));
  }
  const std::vector<std::string> labels = absl::StrSplit(options.group, '.');
  const auto is_label = [](const std::string& label) {
    return !label.empty() && !label.starts_with('-') && !label.ends_with('-') &&
           label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  };
  if (labels.size() < 2 || !std::ranges::all_of(labels, is_label)) {
    return absl::InvalidArgumentError(StrCat(
        "--group \"", options.group, "\" must be a domain in lower case, such as example.com"));
  }
  return absl::OkStatus();
}

std::string Pluralize(const std::string& word) {
  if (word.ends_with('s') || word.ends_with('x') || word.ends_with("ch") || word.ends_with("sh"))
    return word + "es";
  const bool ends_with_consonant_and_y =
      word.size() > 1 && word.ends_with('y') &&
      word.find_first_of("aeiou", word.size() - 2) == std::string::npos;
  return ends_with_consonant_and_y ? word.substr(0, word.size() - 1) + "ies" : word + "s";
}

}  // namespace

absl::StatusOr<std::vector<std::string>> CreateProject(const std::string& directory,
                                                       const ProjectOptions& options) {
  TRIMTAB_RETURN_IF_ERROR(ValidateProjectOptions(options));
  std::error_code error;
  std::vector<std::string> paths;
  for (const auto& [name, text] : GetTemplates()) {
    paths.push_back(fs::path(directory) / name);
    if (fs::exists(fs::symlink_status(paths.back(), error))) {
      return absl::AlreadyExistsError(
          StrCat(paths.back(), " exists, so nothing was written; choose another directory"));
    }
  }
  fs::create_directories(directory, error);
  if (error)
    return absl::FailedPreconditionError(
        StrCat("cannot create ", directory, ": ", error.message()));
  const std::string name = absl::AsciiStrToLower(options.kind);
  for (size_t i = 0; i < paths.size(); ++i) {
    TRIMTAB_RETURN_IF_ERROR(
        WriteFile(paths[i], absl::StrReplaceAll(ToAbslStringView(GetTemplates()[i].second),
                                                {{"%Kind%", options.kind},
                                                 {"%kind%", name},
                                                 {"%plural%", Pluralize(name)},
                                                 {"%group%", options.group},
                                                 {"%prefix%", options.trimtab_prefix}})));
  }
  return paths;
}

}  // namespace trimtab::codegen
