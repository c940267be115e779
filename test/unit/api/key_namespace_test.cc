#include "trimtab/api/key_namespace.h"

#include <gtest/gtest.h>

namespace trimtab::testing {
namespace {

TEST(KeyNamespaceTest, NamespaceEndsAtTheFirstSlash) {
  EXPECT_EQ(internal::GetKeyNamespace("shop/web"), "shop");
  EXPECT_EQ(internal::GetKeyNamespace("shop/web/1"), "shop");
}

TEST(KeyNamespaceTest, ClusterScopedKeyHasEmptyNamespace) {
  EXPECT_EQ(internal::GetKeyNamespace("node-1"), "");
  EXPECT_EQ(internal::GetKeyNamespace(""), "");
}

}  // namespace
}  // namespace trimtab::testing
