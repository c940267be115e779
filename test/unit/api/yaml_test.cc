#include "support.h"
#include "trimtab/api/object.h"

namespace trimtab::testing {
namespace {

TEST(YamlTest, PlainScalarsResolveAsInKubectl) {
  const std::map<std::string, Json> cases = {
      {"yes", true},        {"On", true},
      {"N", false},         {"yEs", "yEs"},
      {"~", nullptr},       {"0644", 420},
      {"0o644", 420},       {"0x1F", 31},
      {"0b11", 3},          {"1_000", 1000},
      {"0089", 89},         {"1e3", 1000},
      {"1.10", 1.1},        {"-7", -7},
      {"12:30", "12:30"},   {"2020-01-02", "2020-01-02"},
      {"'0644'", "0644"},   {"!!str 1", "1"},
      {"1.2.3", "1.2.3"},   {"!!binary aGk=", "hi"},
      {"\"null\"", "null"}, {"500m", "500m"},
      {".", "."},           {"-9223372036854775808", INT64_MIN}};
  for (const auto& [text, value] : cases)
    EXPECT_EQ(MustParseYaml("a: " + text)["a"], value) << text;
}

TEST(YamlTest, InfinityIsRejected) {
  EXPECT_THAT(ParseYaml("a: .inf"),
              Fails(Code::kInvalidArgument, "line 1: .inf cannot be represented in JSON"));
}

TEST(YamlTest, KeysAreResolvedThenConvertedToStrings) {
  EXPECT_EQ(MustParseYaml("{on: 1, n: 2, 010: 3, a: 4, a: 5}").Dump(),
            R"({"8":3,"a":5,"false":2,"true":1})");
}

TEST(YamlTest, AnchorsAndMergeKeysAreResolved) {
  EXPECT_EQ(MustParseYaml("x: &x {a: 1, b: 1}\nz: &z {b: 2, c: 2}\nm: {<<: [*x, *z], a: 3}")["m"],
            MustParseYaml("{a: 3, b: 1, c: 2}"));
}

TEST(YamlTest, ByteOrderMarksAndLineEndingsAreAccepted) {
  const Json expected = MustParseYaml("a: |\n  one\n  two\nb: é\n");
  EXPECT_EQ(MustParseYaml("\xEF\xBB\xBF# note\r\n---\r\na: |\r\n  one\r\n  two\r\nb: é\r\n---\r\n"),
            expected);
  EXPECT_EQ(MustParseYaml("\xEF\xBB\xBF{\n\t\"a\": \"one\\ntwo\\n\",\r\n\t\"b\": \"\\u00e9\"}"),
            expected);
  EXPECT_EQ(MustParseYaml(std::string("\xFF\xFE"
                                      "a\0:\0 \0"
                                      "1\0",
                                      10)),
            MustParseYaml("a: 1"));
  EXPECT_EQ(MustParseYaml("# note\ra: |\r  one\r  two\rb: é\r"), expected);
  EXPECT_EQ(MustParseYaml(R"(a: "\_\N\xe9")")["a"], "\u00a0\u0085é");
}

TEST(YamlTest, ParseErrorIncludesLineNumber) {
  EXPECT_THAT(ParseYaml("a: 1\nb: [1\nc: 2\n"), Fails(Code::kInvalidArgument, "line 3"));
  EXPECT_THAT(ParseYaml("a: 1\nb: caf\xe9\n"),
              Fails(Code::kInvalidArgument, "line 2: the text is not UTF-8"));
  EXPECT_THAT(ParseYaml("a: 1\n---\nb: 2"),
              Fails(Code::kInvalidArgument, "line 3: a second document"));
  EXPECT_THAT(ParseYaml("a:\n\tb: 1\n"),
              Fails(Code::kInvalidArgument, "line 2: tab in indentation"));
  EXPECT_THAT(ParseYaml("a:\u00a01\nb: 2\n"),
              Fails(Code::kInvalidArgument, "line 1: no-break space"));
  EXPECT_THAT(ParseYaml(", a"), Fails(Code::kInvalidArgument, "line 1"));
  EXPECT_THAT(ParseYaml("a: &a [*a]"), Fails(Code::kInvalidArgument, "contains it"));
  EXPECT_THAT(ParseYaml("a: \"open\nb: 2\n"), Fails(Code::kInvalidArgument, "quote"));
}

TEST(YamlTest, ErrorInUnterminatedLastLineNamesThatLine) {
  EXPECT_THAT(ParseYaml("a: 1\nb: [1"), Fails(Code::kInvalidArgument, "line 2"));
}

TEST(YamlTest, TextThatIsNeitherUtf8NorUtf16WithByteOrderMarkIsRejected) {
  EXPECT_THAT(ParseYaml(std::string("a\0:\0", 4)),
              Fails(Code::kInvalidArgument, "line 1: the text has a NUL byte"));
  EXPECT_THAT(ParseYaml("\xFF\xFE:"), Fails(Code::kInvalidArgument, "not valid UTF-16"));
}

TEST(YamlTest, ParseRejectsAliasBomb) {
  std::string bomb = "a0: &a0 [x]\n";
  for (int i = 1; i < 60; ++i)
    bomb += StrCat("a", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  EXPECT_THAT(ParseYaml(bomb), Fails(Code::kInvalidArgument, "aliases expand"));
}

TEST(YamlTest, ParseRejectsExcessiveNesting) {
  EXPECT_THAT(ParseYaml(std::string(1000, '[') + std::string(1000, ']')),
              Fails(Code::kInvalidArgument, "limit of 400"));
}

TEST(YamlTest, DumpedValueRoundTrips) {
  Json value;
  for (const char* text :
       {"yes", "0644", "", " a", "a ", "a: b", "a:", "a #b", "null", "12:30", "<<", "x\ny\n",
        "é\u00a0\u0085", "- a", "1e3", "plain/text", "\x01\x7f", "😀"}) {
    value.Mutable(text) = Json::Array{text, Json::Map(), Json::Array(), nullptr, 1.5, -3, false};
  }
  EXPECT_EQ(MustParseYaml(DumpYaml(value)), value) << DumpYaml(value);
}

TEST(ParseManifestTest, FlattensListsAndSkipsEmptyDocuments) {
  const std::vector<Object> objects = Must(ParseManifest(R"(
---
{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}
---
# nothing
---
{apiVersion: v1, kind: List, items: [{apiVersion: x/v1, kind: Thing, spec: {size: 1}}]})"));
  ASSERT_THAT(objects, SizeIs(2));
  EXPECT_EQ(objects[0].kind, "Pod");
  EXPECT_EQ(objects[1].fields["spec"]["size"], 1);
}

TEST(ParseManifestTest, ObjectWithoutApiVersionAndKindIsRejected) {
  EXPECT_THAT(ParseManifest("\n\nmetadata: {}"),
              Fails(Code::kInvalidArgument, "line 3: apiVersion and kind must not be empty"));
}

}  // namespace
}  // namespace trimtab::testing
