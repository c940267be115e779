// Tests that input which exceeds a limit is rejected within bounded memory and CPU time.

#include <sys/resource.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "package/package.h"
#include "support.h"
#include "trimtab/api/core_v1.h"

namespace trimtab::testing {
namespace {

class InputLimitsTest : public ::testing::Test {
 protected:
  static void ExpectRejected(std::vector<std::string> args, const std::string& expected_error) {
    Command command = MakeTrimtabCommand(std::move(args));
    if (!kSanitized)
      command.argv.insert(command.argv.begin(), {"prlimit", "--as=1000000000", "--cpu=10"});
    const CommandResult result = Must(RunCommand(command));
    EXPECT_EQ(result.exit_status, 1) << command.argv.back();
    EXPECT_THAT(result.err, HasSubstr(expected_error)) << command.argv.back();
  }

  // Passes `file` as a manifest, a package, a CRD, a settings file and a kubeconfig.
  static void ExpectRejectedByEveryCommand(const std::string& file,
                                           const std::string& expected_error) {
    ExpectRejected({"convert", "--to", "json", file}, expected_error);
    ExpectRejected({"pack", file}, "limit of");
    ExpectRejected({"generate", "--out", file + ".out", file}, expected_error);
    ExpectRejected({"run", "--config", file}, expected_error);
    ExpectRejected({"list", "--kubeconfig", file}, expected_error);
  }

  static std::string RepeatText(std::string_view text, size_t count) {
    std::string repeated_text;
    while (count-- > 0) repeated_text += text;
    return repeated_text;
  }

  const TempDir directory_;
};

TEST_F(InputLimitsTest, OversizedFileIsRejected) {
  const std::string file = directory_.Write("large.yaml", "");
  // The file is sparse, so its 8 GiB use no disk space.
  std::filesystem::resize_file(file, size_t{8} << 30);
  ExpectRejectedByEveryCommand(file, "larger than the limit of 256 MiB");
  ExpectRejected({"convert", "--to", "json", "/dev/zero"}, "larger than the limit of 256 MiB");
  ExpectRejected({"pack", directory_.Write("list.yaml", RepeatText("- a\n", 10'000'000))},
                 "limit of 32 MiB");
}

TEST_F(InputLimitsTest, JsonListOfManyEmptyElementsIsRejected) {
  const std::string pod =
      StrCat(R"({"spec": {"containers": [)", RepeatText("{},", 1'000'000), "{}]}}");
  EXPECT_THAT(FromJson<core::v1::Pod>(pod).status().ToString(), HasSubstr("limit of 256 MiB"));
}

TEST_F(InputLimitsTest, ExcessiveNestingIsRejected) {
  const std::string expected_error = "deeper than the limit of 400";
  ExpectRejectedByEveryCommand(directory_.Write("deep.yaml", RepeatText("- ", 5'000'000)),
                               expected_error);
  for (const char* opening : {"[", "{\"a\":", "? ", "[']', "}) {
    ExpectRejected(
        {"convert", "--to", "json", directory_.Write("deep.yaml", RepeatText(opening, 5'000'000))},
        expected_error);
  }
}

TEST_F(InputLimitsTest, ExcessiveAliasExpansionIsRejected) {
  std::string text = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 30; ++i)
    text += StrCat("a", i, ": &a", i, " [", RepeatText(StrCat("*a", i - 1, ", "), 8), "x]\n");
  ExpectRejectedByEveryCommand(directory_.Write("bomb.yaml", text),
                               "aliases expand beyond the limit of 64 MiB");
}

// The operator reads a ServicePackage with package::Unpack. The 1 MiB of content in this test would
// decompress to 1 GB.
TEST_F(InputLimitsTest, DecompressionBombIsRejected) {
  const std::string gzip_member =
      Must(RunCommand({.argv = {"sh", "-c", "head -c 10M /dev/zero | gzip"}})).out;
  const v1alpha1::ServicePackage bomb{
      .spec = {.content = absl::Base64Escape(RepeatText(gzip_member, 100))}};
  const auto unpack = [&] {
    const rlimit memory_limit{1'000'000'000, 1'000'000'000};
    const rlimit cpu_limit{10, 10};
    if (!kSanitized) setrlimit(RLIMIT_AS, &memory_limit);
    setrlimit(RLIMIT_CPU, &cpu_limit);
    std::cerr << package::Unpack({.object = bomb}).status();
    std::_Exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(unpack(), ::testing::ExitedWithCode(0), "exceeds the limit of 32 MiB");
}

TEST_F(InputLimitsTest, DirectoryWithSymlinkCycleIsReadOnce) {
  directory_.Write("a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
  for (const char* link : {"here", "again"})
    std::filesystem::create_directory_symlink(".", directory_ / link);
  Command command = MakeTrimtabCommand({"pack", directory_.path(), "--name", "a"});
  command.argv.insert(command.argv.begin(), {"prlimit", "--cpu=10"});
  EXPECT_EQ(Must(RunCommand(command)).exit_status, 0);
}

}  // namespace
}  // namespace trimtab::testing
