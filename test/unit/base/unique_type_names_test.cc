// Two classes of one name in one namespace violate the one-definition rule. No compiler detects
// this when the classes are in different libraries, and the dynamic linker may then call the wrong
// destructor.

#include <filesystem>
#include <map>

#include "absl/strings/str_split.h"
#include "support.h"
#include "trimtab/api/files.h"

namespace trimtab::testing {
namespace {

// Returns the qualified names of the types that `text` defines at namespace scope. It recognizes
// them as unindented definitions, and so relies on `text` being formatted by clang-format.
std::vector<std::string> ListDefinedTypes(const std::string& text) {
  std::vector<std::string> names;
  std::string scope;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    if (!line.ends_with('{')) continue;
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words[0] == "namespace") scope += words[1] + "::";
    if (words[0] == "class" || words[0] == "struct") names.push_back(scope + words[1]);
  }
  return names;
}

TEST(UniqueTypeNamesTest, NoTwoPrivateHeadersDefineTheSameType) {
  std::map<std::string, std::string> path_by_type;
  for (const char* root : {"api", "cmd", "controllers", "framework"}) {
    for (const std::filesystem::path& path :
         std::filesystem::recursive_directory_iterator(GetSourcePath(root))) {
      if (path.extension() != ".h" || path.string().contains("/include/trimtab/")) continue;
      for (const std::string& type : ListDefinedTypes(Must(ReadFile(path)))) {
        EXPECT_EQ(path_by_type.emplace(type, path).first->second, path.string()) << type;
      }
    }
  }
  EXPECT_THAT(path_by_type, Not(IsEmpty()));
}

}  // namespace
}  // namespace trimtab::testing
