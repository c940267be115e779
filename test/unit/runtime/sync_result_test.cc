#include "framework/runtime/sync/sync_result.h"

#include "support.h"
#include "trimtab/client/errors.h"

namespace trimtab::testing {
namespace {

using ::trimtab::runtime_internal::NormalizeResult;

TEST(NormalizeResultTest, ConflictBecomesQuietAndKeepsMaxDelay) {
  const Result result =
      NormalizeResult(RetryWithin(absl::Seconds(5), MakeConflictError("modified")));
  EXPECT_TRUE(IsConflict(result.status()));
  EXPECT_TRUE(IsQuiet(result.status()));
  EXPECT_EQ(result.again_after(), absl::Seconds(5));
}

TEST(NormalizeResultTest, NamespaceTerminatingBecomesQuiet) {
  const auto server_status = Must(FromJson<meta::v1::Status>(
      R"({"code": 403, "reason": "Forbidden",
          "details": {"causes": [{"reason": "NamespaceTerminating"}]}})"));
  EXPECT_TRUE(IsQuiet(NormalizeResult(MakeServerError(server_status)).status()));
}

TEST(NormalizeResultTest, OtherErrorIsUnchanged) {
  EXPECT_EQ(NormalizeResult(absl::InternalError("failed")).status(), absl::InternalError("failed"));
}

TEST(NormalizeResultTest, OnlyNegativeDelayIsReplaced) {
  EXPECT_EQ(NormalizeResult(AgainAfter(-absl::Hours(1))).again_after(), absl::Seconds(1));
  EXPECT_EQ(NormalizeResult(AgainAfter(absl::ZeroDuration())).again_after(), absl::ZeroDuration());
}

}  // namespace
}  // namespace trimtab::testing
