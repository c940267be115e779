#include "framework/runtime/containers/lru_map.h"

#include "support.h"

namespace trimtab::testing {
namespace {

using ::trimtab::runtime_internal::LruMap;

TEST(LruMapTest, InsertionIntoFullMapEvictsLeastRecentlyUsedKey) {
  LruMap<int> map(/*max_entry_count=*/2);
  for (const char* key : {"a", "b", "a", "c"}) ++map.GetOrInsert(key);
  EXPECT_EQ(map.Find("b"), nullptr);
  EXPECT_EQ(map.GetOrInsert("a"), 2);
}

TEST(LruMapTest, FindDoesNotPreventEviction) {
  LruMap<int> map;
  for (const char* key : {"a", "b"}) map.GetOrInsert(key);
  ASSERT_NE(map.Find("a"), nullptr);
  map.EvictLeastRecent();
  EXPECT_EQ(map.Find("a"), nullptr);
}

}  // namespace
}  // namespace trimtab::testing
