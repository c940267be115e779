#include "trimtab/api/int_or_string.h"

#include "support.h"

namespace trimtab::testing {
namespace {

TEST(IntOrStringTest, IntegerDiffersFromNumericString) {
  EXPECT_NE(IntOrString(80), IntOrString("80"));
}

}  // namespace
}  // namespace trimtab::testing
