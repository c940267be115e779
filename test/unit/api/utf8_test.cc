#include "trimtab/api/utf8.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(Utf8Test, SanitizeReplacesInvalidBytes) {
  EXPECT_EQ(SanitizeUtf8("a\xff\xc3z", 10), "a??z");
  EXPECT_EQ(SanitizeUtf8("\xe0\x9f\xbf", 10), "???");       // An overlong encoding.
  EXPECT_EQ(SanitizeUtf8("\xed\xa0\x80", 10), "???");       // A surrogate.
  EXPECT_EQ(SanitizeUtf8("\xf4\x90\x80\x80", 10), "????");  // Above U+10FFFF.
}

TEST(Utf8Test, SanitizeTruncatesAtCharacterBoundary) { EXPECT_EQ(SanitizeUtf8("aéé", 4), "aé"); }

}  // namespace
}  // namespace trimtab::testing
