#include "trimtab/api/quantity.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(QuantityTest, ComparesByValue) {
  EXPECT_EQ(Quantity("1000m"), Quantity("1"));
  EXPECT_EQ(Quantity("2048Mi"), Quantity("2Gi"));
  EXPECT_EQ(Quantity("1e3"), Quantity("1k"));
  EXPECT_LT(Quantity("1G"), Quantity("1Gi"));
  EXPECT_NE(Quantity("lots"), Quantity("0"));
}

TEST(QuantityTest, OriginalTextIsPreserved) { EXPECT_EQ(Quantity("1000m").text(), "1000m"); }

TEST(QuantityTest, CanonicalFormMatchesApiServer) {
  const std::map<std::string, std::string> cases = {
      {"1.5", "1500m"},       {"1.5Gi", "1536Mi"}, {"1000m", "1"}, {"0.0", "0"},
      {"12e6", "12e6"},       {"0.5Ki", "512"},    {"1E", "1E"},   {"-2000", "-2k"},
      {"0.0000000001", "1n"}, {"1e4", "10e3"},     {".5", "500m"}};
  for (const auto& [text, canonical] : cases)
    EXPECT_EQ(Quantity(text).Canonical(), canonical) << text;
}

TEST(QuantityTest, ValueRoundsUpAndSaturates) {
  EXPECT_EQ(Quantity("1100m").Value(), 2);
  EXPECT_EQ(Quantity("1u").MilliValue(), 1);
  EXPECT_EQ(Quantity("1e999999999").Value(), INT64_MAX);
  EXPECT_EQ(Quantity("-100Ei").Value(), INT64_MIN);
}

TEST(QuantityTest, ParseRejectsInvalidInput) {
  for (const char* text : {"", "Gi", "1 Gi", "1GB", "1K", "1e", "--1", "1.2.3"}) {
    EXPECT_THAT(Quantity::Parse(text), Fails(Code::kInvalidArgument, "not a quantity")) << text;
  }
}

}  // namespace
}  // namespace trimtab::testing
