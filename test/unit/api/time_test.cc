#include "trimtab/api/time.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(TimestampTest, ParseTruncatesToWirePrecision) {
  EXPECT_EQ(Must(Time::Parse("2020-01-02T04:04:05.9+01:00")).ToString(), "2020-01-02T03:04:05Z");
  EXPECT_EQ(Must(MicroTime::Parse("2020-01-02T03:04:05.5Z")).ToString(),
            "2020-01-02T03:04:05.500000Z");
}

TEST(TimestampTest, GoZeroTimeIsUnsetAndUnixEpochIsSet) {
  EXPECT_FALSE(Must(Time::Parse("0001-01-01T00:00:00Z")));
  EXPECT_TRUE(Time(absl::UnixEpoch()));
}

TEST(TimestampTest, ParseRejectsInvalidInput) {
  EXPECT_THAT(Time::Parse("yesterday"), Fails(Code::kInvalidArgument, "not a time"));
}

}  // namespace
}  // namespace trimtab::testing
