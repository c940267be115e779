#include "trimtab/api/selector.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(SelectorTest, ParseAcceptsKubectlSyntax) {
  const Map<std::string> labels = {{"app", "web"}, {"example.com/rank", "5"}};
  const std::map<std::string, bool> cases = {{"", true},
                                             {"app=web", true},
                                             {"app==db", false},
                                             {"tier!=x", true},
                                             {"app", true},
                                             {"!app", false},
                                             {" app in (db, web) ", true},
                                             {"tier notin (x)", true},
                                             {"app,tier", false},
                                             {"example.com/rank>4", true},
                                             {"example.com/rank<5", false},
                                             {"tier=", false}};
  for (const auto& [text, is_match_expected] : cases) {
    const Selector selector = Must(Selector::Parse(text));
    EXPECT_EQ(selector.Matches(labels), is_match_expected) << text;
    EXPECT_EQ(Must(Selector::Parse(Must(selector.ToString()))).Matches(labels), is_match_expected)
        << text;
  }
}

TEST(SelectorTest, ParseRejectsInvalidSyntax) {
  for (const char* text : {"a b", "a=b,", "a in b", "a in (b", "=b", "a>b", "a=b c", "-a"}) {
    EXPECT_THAT(Selector::Parse(text), Fails(Code::kInvalidArgument, "label selector")) << text;
  }
}

TEST(SelectorTest, ToStringRejectsValueThatInjectsRequirement) {
  EXPECT_THAT(Selector({{"app", "web,admin=true"}}).ToString(),
              Fails(Code::kInvalidArgument, "label value"));
}

TEST(SelectorTest, EmptyMatchesEverythingAndAbsentMatchesNothing) {
  using Boxed = Box<meta::v1::LabelSelector>;
  EXPECT_TRUE(Must(Selector::From(Boxed())).Matches(Map<std::string>()));
  EXPECT_FALSE(
      Must(Selector::From(Boxed(std::nullopt))).Matches(Map<std::string>{{"nothing", ""}}));
}

TEST(SelectorTest, MatchExpressionIsConverted) {
  const meta::v1::LabelSelector expression{
      .match_expressions = {{.key = "a", .operator_ = "NotIn", .values = {"b"}}}};
  EXPECT_EQ(Must(Must(Selector::From(expression)).ToString()), "a!=b");
}

TEST(FieldSelectorTest, EscapedValueRoundTripsAndMatches) {
  const FieldSelector selector = {{"metadata.name", "a,b=c\\"}};
  EXPECT_EQ(selector.ToString(), R"(metadata.name=a\,b\=c\\)");
  EXPECT_TRUE(Must(FieldSelector::Parse(selector.ToString()))
                  .Matches(MustParseYaml(R"(metadata: {name: 'a,b=c\'})")));
}

TEST(FieldSelectorTest, AbsentFieldMatchesEmptyValue) {
  EXPECT_TRUE(Must(FieldSelector::Parse("spec.nodeName=,status.phase!=Failed"))
                  .Matches(MustParseYaml("{}")));
}

TEST(FieldSelectorTest, ParseRejectsTermWithoutOperator) {
  EXPECT_THAT(FieldSelector::Parse("spec.nodeName"),
              Fails(Code::kInvalidArgument, "expected terms"));
}

}  // namespace
}  // namespace trimtab::testing
