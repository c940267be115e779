#include <filesystem>

#include "framework/codegen/names.h"
#include "support.h"

namespace trimtab::testing {
namespace {

// Generates types from `crd_file`, and checks that `code` compiles with them without warnings.
void ExpectCompiles(const std::string& crd_file, std::string_view code) {
  const TempDir directory;
  const CommandResult generator_result =
      RunTrimtabCommand({"generate", crd_file, "--out", directory / "out"});
  ASSERT_EQ(generator_result.exit_status, 0) << generator_result.err;
  const CommandResult compiler_result = Must(RunCommand(
      {.argv = {"c++", "-std=gnu++23", "-D_GLIBCXX_CISO646", "-Wall", "-Wextra", "-Werror",
                "-fsyntax-only", "-I" + directory / "out", "-I" + GetSourcePath("api/include"),
                "-I" + GetSourcePath("api/generated/include"), directory.Write("use.cc", code)}}));
  EXPECT_EQ(compiler_result.exit_status, 0) << compiler_result.err.substr(0, 2000);
}

TEST(CodegenTest, MemberNamesAreValidSnakeCaseIdentifiers) {
  const std::map<std::string, std::string> cases = {{"readyReplicas", "ready_replicas"},
                                                    {"podCIDRs", "pod_cidrs"},
                                                    {"TLSConfig", "tls_config"},
                                                    {"namespace", "namespace_"},
                                                    {"x-y.z", "x_y_z"},
                                                    {"$ref", "ref"},
                                                    {"3d", "field_3d"},
                                                    {"linux", "linux_"},
                                                    {"é", "field"}};
  for (const auto& [json, cpp] : cases) EXPECT_EQ(codegen::MakeMemberName(json), cpp);
}

TEST(CodegenTest, InvalidCppNamespaceIsRejected) {
  const TempDir directory;
  const auto generate = [&](const char* name) {
    return RunTrimtabCommand({"generate", GetSourcePath("test/support/widgets.yaml"), "--out",
                              directory / "out", "--cpp-namespace", name});
  };
  for (const char* name : {"a b", "acme.v1", "acme::", "1st", "acme::operator", "a{}"})
    EXPECT_THAT(generate(name).err, HasSubstr("not a valid C++ namespace")) << name;
  EXPECT_FALSE(std::filesystem::exists(directory / "out"));
  EXPECT_EQ(generate("Acme_2::v1").exit_status, 0);
}

TEST(CodegenTest, SpecialCharactersInNamesAndDescriptionsAreEscaped) {
  const TempDir directory;
  ExpectCompiles(directory.Write("crd.yaml", R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Odd, plural: odds}
  scope: Cluster
  versions:
  - {name: v1beta1, schema: {openAPIV3Schema: {type: object}}}
  - name: v1
    storage: true
    schema:
      openAPIV3Schema:
        description: "é \u202e ends in a backslash \\\n#error injected ??/"
        properties:
          spec:
            properties:
              class: {type: string, description: "\\"}
              a-b: {type: object, properties: {x: {type: integer}}}
              aB: {type: object, properties: {z: {type: number}}}
              policy: {type: string, enum: [Retain, "", "a b", "a-b", "\"", null]}
              unknownFields: {type: array, items: {type: boolean}}
              "q\"uote": {x-kubernetes-int-or-string: true}
              matrix: {type: array, items: {type: object, additionalProperties: {type: string, format: byte}}})"),
                 R"(#include "odd.h"
Odd odd{.spec = {.a_b = {{.x = 1}}, .a_b2 = {{.z = 1.5}}, .class_ = "c", .q_uote = 80}};
static_assert(std::string_view(OddSpec::kPolicyRetain) == "Retain" && OddSpec::kPolicyAB2[1] == '-');
static_assert(Odd::kKind.version == "v1" && v1beta1::Odd::kKind.version == "v1beta1");)");
}

TEST(CodegenTest, GatewayApiTypesCompile) {
  const std::optional<std::string> crd = FindRealInput("crds/httproutes.yaml");
  if (!crd) GTEST_SKIP() << "TRIMTAB_REAL_INPUT has no crds/httproutes.yaml";
  ExpectCompiles(*crd,
                 "#include \"httproute.h\"\nHTTPRoute route{.spec = {.hostnames = {\"a\"}}};");
}

TEST(CodegenTest, InvalidCrdFileErrorIncludesCause) {
  const TempDir directory;
  const auto get_error = [&](std::string_view text) {
    return RunTrimtabCommand(
               {"generate", directory.Write("crd.yaml", text), "--out", directory / "out"})
        .err;
  };
  EXPECT_THAT(get_error("kind: Pod"), HasSubstr("crd.yaml holds no CustomResourceDefinition"));
  const std::string crd_prefix =
      "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: g, "
      "names: {kind: K, plural: ks}, versions: [{name: v1}], scope: ";
  EXPECT_THAT(get_error(crd_prefix + "Cluster}}"), HasSubstr("version v1 of K has no schema"));
  EXPECT_THAT(get_error(crd_prefix + "namespaced}}"),
              HasSubstr("Namespaced or Cluster, got \"namespaced"));
}

}  // namespace
}  // namespace trimtab::testing
