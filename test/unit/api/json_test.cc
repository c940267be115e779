#include "trimtab/api/json.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(JsonTest, RoundTripPreservesIntegersAndStrings) {
  const std::string text = R"({"a":[9007199254740993,-1.5,true,null],"b":"q\"\\\n\u0001é"})";
  EXPECT_EQ(Must(Json::Parse(text)).Dump(), text);
  EXPECT_EQ(Must(Json::Parse(text))["a"].AsArray()[0].AsInt(), 9007199254740993);
}

TEST(JsonTest, DumpIndentedUsesTwoSpacesPerLevel) {
  EXPECT_EQ(Json(Json::Map{{"a", Json::Array()}, {"b", Json::Array{1}}}).DumpIndented(),
            "{\n  \"a\": [],\n  \"b\": [\n    1\n  ]\n}");
}

TEST(JsonTest, MissingOrMistypedValueReadsAsZero) {
  const Json json = MustParseYaml("a: text");
  EXPECT_TRUE(json["b"]["c"].is_null());
  EXPECT_EQ(json["a"].AsInt(), 0);
}

TEST(JsonTest, ParseRejectsExcessiveNesting) {
  EXPECT_THAT(Json::Parse(std::string(100000, '[') + std::string(100000, ']')),
              Fails(Code::kInvalidArgument, "limit of 400"));
  EXPECT_THAT(Json::Parse(std::string(500, '[') + std::string(500, ']')),
              Fails(Code::kInvalidArgument, "limit of 400"));
}

TEST(JsonTest, MergePatchContainsOnlyChangedFields) {
  EXPECT_EQ(CreateMergePatch(MustParseYaml("{a: 1, b: {c: 2, d: 3}, e: [1], f: 1}"),
                             MustParseYaml("{a: 1, b: {c: 0, d: 3}, e: [1, 2]}")),
            MustParseYaml("{b: {c: 0}, e: [1, 2], f: null}"));
}

}  // namespace
}  // namespace trimtab::testing
