#include "trimtab/api/api_version.h"

#include <gmock/gmock.h>

namespace trimtab::testing {
namespace {

TEST(ApiVersionTest, NamedGroupIsSplitAtTheSlash) {
  EXPECT_THAT(ParseApiVersion("apps/v1"), ::testing::FieldsAre("apps", "v1"));
}

TEST(ApiVersionTest, CoreGroupIsEmpty) {
  EXPECT_THAT(ParseApiVersion("v1"), ::testing::FieldsAre("", "v1"));
  EXPECT_THAT(ParseApiVersion(""), ::testing::FieldsAre("", ""));
}

}  // namespace
}  // namespace trimtab::testing
