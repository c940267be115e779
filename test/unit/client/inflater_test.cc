#include "trimtab/client/inflater.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(InflaterTest, InflatesMultipleGzipMembers) {
  const std::string text(100000, 'x');
  const TempDir directory;
  const std::string gzip_member =
      Must(RunCommand({.argv = {"gzip", "-c", directory.Write("text", text)}})).out;
  Inflater inflater;
  std::string inflated_text;
  for (const char byte : gzip_member + gzip_member) {
    TRIMTAB_ASSERT_OK(inflater.Feed({&byte, 1}, [&](std::string_view chunk) {
      inflated_text += chunk;
      return absl::OkStatus();
    }));
  }
  EXPECT_TRUE(inflated_text == text + text);
}

}  // namespace
}  // namespace trimtab::testing
