#include "trimtab/base/url.h"

#include <gmock/gmock.h>

namespace trimtab::testing {
namespace {

using ::testing::FieldsAre;

TEST(UrlTest, SplitOmitsUserInformation) {
  EXPECT_THAT(internal::SplitUrl("https://user:p@ss@host:6443/a@b?c"),
              FieldsAre("https://", "host:6443", "/a@b?c"));
}

TEST(UrlTest, AbsentPartsAreEmpty) {
  EXPECT_THAT(internal::SplitUrl("host"), FieldsAre("", "host", ""));
  EXPECT_THAT(internal::SplitUrl(""), FieldsAre("", "", ""));
}

TEST(UrlTest, RemovingCredentialsKeepsTheOtherParts) {
  EXPECT_EQ(internal::RemoveUrlCredentials("https://user:secret@host/a"), "https://host/a");
  EXPECT_EQ(internal::RemoveUrlCredentials("user:secret@host:1"), "host:1");
  EXPECT_EQ(internal::RemoveUrlCredentials("https://host/a@b"), "https://host/a@b");
}

TEST(UrlTest, EmptyPortDiffersFromAbsentPort) {
  EXPECT_THAT(internal::SplitHostPort("host:80"), FieldsAre("host", "80"));
  EXPECT_THAT(internal::SplitHostPort("host:"), FieldsAre("host", ""));
  EXPECT_THAT(internal::SplitHostPort("host"), FieldsAre("host", std::nullopt));
}

TEST(UrlTest, ColonInBracketsDoesNotStartThePort) {
  EXPECT_THAT(internal::SplitHostPort("[::1]:80"), FieldsAre("[::1]", "80"));
  EXPECT_THAT(internal::SplitHostPort("[::1]"), FieldsAre("[::1]", std::nullopt));
}

TEST(UrlTest, OnlyIpv6HostIsBracketed) {
  EXPECT_EQ(internal::FormatUrlHost("::1"), "[::1]");
  EXPECT_EQ(internal::FormatUrlHost("host"), "host");
  EXPECT_EQ(internal::ParseUrlHost("[::1]"), "::1");
  EXPECT_EQ(internal::ParseUrlHost("host"), "host");
}

TEST(UrlTest, UnbracketedIpv6HostIsRejected) {
  EXPECT_EQ(internal::ParseUrlHost("::1"), "");
  EXPECT_EQ(internal::ParseUrlHost("[::1"), "");
}

}  // namespace
}  // namespace trimtab::testing
