#include "support.h"
#include "trimtab/base/log.h"

namespace trimtab::testing {
namespace {

TEST(LogEscapingTest, NewlineInMessageIsEscaped) {
  const LogCapture log;
  LogInfo("a \"b\"\nE0101 forged", {{"key", "c d"}, {"plain", "e"}});
  EXPECT_THAT(log.lines(Severity::kInfo), ElementsAre(R"(a "b"\nE0101 forged key="c d" plain=e)"));
}

}  // namespace
}  // namespace trimtab::testing
