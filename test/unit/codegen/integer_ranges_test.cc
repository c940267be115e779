#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/codegen/generate.h"

namespace trimtab::testing {
namespace {

// Returns the generated header for a CRD whose spec has the property "limit" with `schema`.
// `spec_keywords` are added to the schema of spec itself.
std::string GenerateLimitHeader(std::string_view schema, std::string_view spec_keywords = "") {
  const TempDir directory;
  const std::string crd = StrCat(
      "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: a.io, "
      "scope: Cluster, names: {kind: Meter, plural: meters}, versions: [{name: v1, schema: "
      "{openAPIV3Schema: {properties: {spec: {required: [limit], properties: {limit: ",
      schema, "}, ", spec_keywords, "}}}}}]}}");
  return Must(ReadFile(
      Must(codegen::GenerateFromCrds(directory.Write("crd.yaml", crd), directory / "out"))[0]));
}

TEST(IntegerRangesTest, Int32WithValueBeyondItsRangeBecomesInt64) {
  for (const char* keywords :
       {"maximum: 4294967295", "maximum: 2147483648", "maximum: 18446744073709551615",
        "minimum: -2147483649", "minimum: 3000000000", "maximum: -3000000000",
        "minimum: 2147483647, exclusiveMinimum: true", "default: 3000000000",
        "enum: [1, 3000000000]", "allOf: [{maximum: 4294967295}]",
        "oneOf: [{maximum: 1}, {minimum: 3000000000}]"}) {
    EXPECT_THAT(GenerateLimitHeader(StrCat("{type: integer, format: int32, ", keywords, "}")),
                HasSubstr("int64_t limit"))
        << keywords;
  }
}

TEST(IntegerRangesTest, Int32WithinItsRangeStaysInt32) {
  for (const char* keywords : {"minimum: 0", "minimum: -2147483648, maximum: 2147483647",
                               "maximum: 2147483648, exclusiveMaximum: true"}) {
    EXPECT_THAT(GenerateLimitHeader(StrCat("{type: integer, format: int32, ", keywords, "}")),
                HasSubstr("int32_t limit"))
        << keywords;
  }
}

TEST(IntegerRangesTest, ValueDeclaredOnAncestorWidensInteger) {
  constexpr std::string_view kInt32 = "{type: integer, format: int32}";
  EXPECT_THAT(GenerateLimitHeader(kInt32, "default: {limit: 3000000000}"),
              HasSubstr("int64_t limit"));
  EXPECT_THAT(GenerateLimitHeader(kInt32, "anyOf: [{properties: {limit: {maximum: 3000000000}}}]"),
              HasSubstr("int64_t limit"));
  EXPECT_THAT(
      GenerateLimitHeader(StrCat("{type: array, default: [3000000000], items: ", kInt32, "}")),
      HasSubstr("std::vector<int64_t> limit"));
  EXPECT_THAT(
      GenerateLimitHeader(StrCat("{default: {a: 3000000000}, additionalProperties: ", kInt32, "}")),
      HasSubstr("trimtab::Map<int64_t> limit"));
}

TEST(IntegerRangesTest, IntOrStringBeyondInt32BecomesJson) {
  EXPECT_THAT(GenerateLimitHeader("{x-kubernetes-int-or-string: true, maximum: 4294967295}"),
              HasSubstr("trimtab::Json limit"));
}

}  // namespace
}  // namespace trimtab::testing
