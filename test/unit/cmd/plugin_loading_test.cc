// Tests loading the files that are passed to --plugin.

#include "absl/strings/str_replace.h"
#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/runtime/plugin.h"
#include "trimtab/runtime/processor_map.h"

namespace trimtab::testing {
namespace {

TEST(PluginLoadingTest, LoadRegistersProcessorsAndRejectsDuplicateName) {
  ProcessorMap processors;
  TRIMTAB_ASSERT_OK(LoadPlugin(GetBuildPath("lib/trimtab/webapp.so"), processors));
  EXPECT_THAT(processors.names(), ElementsAre("webapp"));
  EXPECT_THAT(processors.Find("other"), Fails(Code::kNotFound, "registered processors: webapp"));
  EXPECT_THAT(LoadPlugin(GetBuildPath("lib/example.so"), processors),
              Fails(Code::kAlreadyExists, "two processors are named"));
}

TEST(PluginLoadingTest, LoadRejectsNonPluginFile) {
  const TempDir directory;
  ProcessorMap processors;
  const std::string plugin = Must(ReadFile(GetBuildPath("lib/trimtab/webapp.so")));
  const auto load = [&](std::string_view bytes) {
    return LoadPlugin(directory.Write("plugin.so", bytes), processors);
  };
  EXPECT_THAT(load("text"), Fails(Code::kInvalidArgument, "not a shared library"));
  EXPECT_THAT(load(plugin.substr(0, plugin.size() - 100)),
              Fails(Code::kInvalidArgument, "truncated ELF file"));
  EXPECT_THAT(load(absl::StrReplaceAll(plugin, {{":Trimtab 0", ":Trimtab 9"}})),
              Fails(Code::kFailedPrecondition, "built for Trimtab 9"));
  EXPECT_THAT(LoadPlugin(GetBuildPath("lib/libtrimtab_runtime.so"), processors),
              Fails(Code::kInvalidArgument, "TRIMTAB_PLUGIN"));
  EXPECT_THAT(processors.names(), IsEmpty());
}

}  // namespace
}  // namespace trimtab::testing
