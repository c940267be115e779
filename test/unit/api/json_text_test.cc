#include "support.h"
#include "trimtab/api/apiextensions_v1.h"
#include "trimtab/api/object.h"
#include "widget.h"

namespace trimtab::testing {
namespace {

TEST(JsonTextTest, IntegerLiteralBeyondInt64ParsesAsDouble) {
  const std::map<std::string, double> cases = {{"9223372036854776000", 0x1p63},
                                               {"18446744073709552000", 0x1p64},
                                               {"-9223372036854778000", -0x1p63 - 2048},
                                               {"100000000000000000000", 1e20},
                                               {"-999999999999999900000", -9.999999999999999e20}};
  for (const auto& [text, expected] : cases) {
    const Json value = Must(Json::Parse(text));
    EXPECT_EQ(value.AsDouble(), expected) << text;
    EXPECT_EQ(Must(Json::Parse(value.Dump())), value) << text;
    EXPECT_EQ(MustParseYaml(DumpYaml(value)), value) << text;
  }
}

TEST(JsonTextTest, IntegerBeyondInt64LeavesOtherValuesUnchanged) {
  EXPECT_EQ(
      Must(Json::Parse(R"(["\"100000000000000000000\\",100000000000000000000,)"
                       R"(9223372036854775807,-9223372036854775808,100000000000000000000.5,)"
                       R"(100000000000000000000e-20])"))
          .Dump(),
      R"(["\"100000000000000000000\\",1e+20,9223372036854775807,-9223372036854775808,1e+20,1])");
}

TEST(JsonTextTest, LargeDoubleIsWrittenWithTheDigitsThatTheServerSent) {
  for (const char* number : {"1234567890123456800", "-1234567890123456800", "1000000000000000000",
                             "99999999999999980", "9007199254740994"}) {
    const std::string text = StrCat(R"({"maximum":)", number, "}");
    EXPECT_EQ(ToJson(Must(FromJson<apiextensions::v1::JSONSchemaProps>(text))), text);
  }
}

TEST(JsonTextTest, MalformedNumberIsRejected) {
  for (const char* text :
       {"[0100000000000000000000]", "[100000000000000000000x]", "[1e999]", "[-]"}) {
    EXPECT_THAT(Json::Parse(text), Fails(Code::kInvalidArgument, "invalid JSON")) << text;
  }
}

TEST(JsonTextTest, TypedDecodeReadsIntegerBeyondInt64AsDouble) {
  EXPECT_EQ(
      Must(FromJson<apiextensions::v1::JSONSchemaProps>(R"({"maximum":18446744073709552000})"))
          .maximum,
      0x1p64);
}

TEST(JsonTextTest, DecodeErrorIdentifiesIntegerBeyondInt64) {
  EXPECT_THAT(FromJson<Widget>(R"({"spec":{"size":100000000000000000000}})"),
              Fails(Code::kInvalidArgument, "spec.size: expected an integer, got 1e+20"));
}

TEST(JsonTextTest, YamlOutputHasDecimalPointBeforeExponent) {
  EXPECT_EQ(DumpYaml(Json::Array{1e20, 1.5e20, false}), "- 1.0e+20\n- 1.5e+20\n- false\n");
}

TEST(JsonTextTest, DumpEscapesCodePointsThatAreUnsafeInYaml) {
  const Json text = "\x7f\u0080\u0085\u009f\u2028\u2029\ufeff\ufffe\uffff";
  EXPECT_EQ(text.Dump(), R"("\u007f\u0080\u0085\u009f\u2028\u2029\ufeff\ufffe\uffff")");
}

// The digests that are stored in clusters are computed from the output of Dump, so that output must
// not change.
TEST(JsonTextTest, DumpKeepsOrdinaryTextUnescaped) {
  const std::string text = "~<&>/\u00a0\u00e9\u2027\u202a\u20ac\ufefe\ufffd\U0001f600";
  EXPECT_EQ(Json(text + "\"\\\n\t").Dump(), "\"" + text + R"(\"\\\n\u0009")");
}

}  // namespace
}  // namespace trimtab::testing
