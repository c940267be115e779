// Checks that manifests/base matches the output of `trimtab manifests`.

#include "support.h"
#include "trimtab/api/files.h"

namespace trimtab::testing {
namespace {

TEST(CheckedInManifestsTest, FilesMatchCommandOutput) {
  EXPECT_EQ(RunTrimtabCommand({"manifests"}).out,
            Must(ReadFile(GetSourcePath("manifests/base/rbac.yaml"))));
  EXPECT_EQ(RunTrimtabCommand({"manifests", "--workload"}).out,
            Must(ReadFile(GetSourcePath("manifests/base/workload.yaml"))));
}

}  // namespace
}  // namespace trimtab::testing
