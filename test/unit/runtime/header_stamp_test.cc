// Tests the check of the header stamp, the digest of the headers that a plugin was built against.

#include "absl/strings/str_replace.h"
#include "support.h"
#include "trimtab/api/files.h"
#include "trimtab/runtime/plugin.h"
#include "trimtab/runtime/processor_map.h"

namespace trimtab::testing {
namespace {

class HeaderStampTest : public ::testing::Test {
 protected:
  absl::Status LoadBytes(const std::string& bytes) {
    return LoadPlugin(directory_.Write("plugin.so", bytes), processors_);
  }

  const TempDir directory_;
  ProcessorMap processors_;
  const std::string plugin_ = Must(ReadFile(GetBuildPath("lib/trimtab/webapp.so")));
  const std::string stamp_ = plugin_.substr(plugin_.find("TRIMTAB_HEADERS_"), 32);
  const std::string other_stamp_ = "TRIMTAB_HEADERS_0123456789abcdef";
};

TEST_F(HeaderStampTest, PluginBuiltAgainstOtherHeadersIsRejected) {
  EXPECT_THAT(LoadBytes(absl::StrReplaceAll(plugin_, {{stamp_, other_stamp_}})),
              Fails(Code::kFailedPrecondition, "headers differ"));
}

TEST_F(HeaderStampTest, PluginWithOnlyAVersionStampIsRejected) {
  EXPECT_THAT(LoadBytes(absl::StrReplaceAll(plugin_, {{stamp_, std::string(stamp_.size(), 'x')}})),
              Fails(Code::kFailedPrecondition, "headers differ"));
}

TEST_F(HeaderStampTest, RelinkedPluginWithStaleObjectFilesIsRejected) {
  EXPECT_THAT(LoadBytes(plugin_ + other_stamp_),
              Fails(Code::kFailedPrecondition, "headers differ"));
}

}  // namespace
}  // namespace trimtab::testing
