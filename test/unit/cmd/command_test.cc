// Tests the `trimtab` command without a cluster.

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(CommandLineTest, InvalidUsageExitsWithTwo) {
  for (const std::vector<std::string>& args : {std::vector<std::string>(),
                                               {"nonsense"},
                                               {"convert", "a"},
                                               {"convert", "a", "--to", "xml"},
                                               {"run", "--what"}}) {
    const CommandResult result = RunTrimtabCommand(args);
    EXPECT_EQ(result.exit_status, 2) << result.err;
    EXPECT_NE(result.err, "");
  }
}

TEST(CommandLineTest, HelpExitsWithZero) {
  EXPECT_EQ(RunTrimtabCommand({"--help"}).exit_status, 0);
}

TEST(CommandLineTest, ConvertReadsFileOrStandardInput) {
  const TempDir directory;
  const std::string file =
      directory.Write("pod.YAML", "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n");
  const CommandResult result = Must(RunCommand(
      {.argv = {"sh", "-c", R"("$0" convert "$1" --to protobuf | "$0" convert - --to yaml)",
                GetBuildPath("bin/trimtab"), file}}));
  EXPECT_EQ(result.out, "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n") << result.err;
}

TEST(CommandLineTest, ConvertOfInvalidManifestReportsFileAndLine) {
  const TempDir directory;
  const CommandResult result = RunTrimtabCommand(
      {"convert", directory.Write("bad.yaml", "\nkind: Pod\napiVersion: v1\nspec: 1"), "--to",
       "json"});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("bad.yaml: the object at line 2: spec: expected a map"));
}

TEST(CommandLineTest, UnknownProcessorErrorListsAvailableProcessors) {
  EXPECT_THAT(RunTrimtabCommand({"run", "--processors", "webap"}).err,
              HasSubstr("name one of instance, operator, webapp"));
}

TEST(CommandLineTest, ManifestsRejectsInvalidNamespace) {
  for (const char* flag : {"--namespace", "--own-namespace"}) {
    const CommandResult result = RunTrimtabCommand({"manifests", flag, "Team/A"});
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, HasSubstr("invalid namespace \"Team/A\""));
  }
}

}  // namespace
}  // namespace trimtab::testing
