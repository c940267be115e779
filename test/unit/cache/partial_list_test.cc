// Tests Store::ReplacePartially, which replaces the objects in a subset of the namespaces with the
// result of a list request. That result can be newer than the events that the watch has delivered.

#include "framework/cache/store.h"
#include "support.h"

namespace trimtab::testing {
namespace {

class PartialListTest : public ::testing::Test {
 protected:
  PartialListTest() { store_.Replace({MakeVersionedRecord("other", "a", 1)}, "1"); }

  static RecordPtr MakeVersionedRecord(std::string_view namespace_, std::string_view name,
                                       int version) {
    return Must(Record::From(
        StrCat(R"({"metadata":{"namespace":")", namespace_, R"(","name":")", name, R"(","uid":")",
               namespace_, name, R"(","resourceVersion":")", version, R"("}})"),
        Encoding::kJson));
  }

  // Stores `records` as the result of listing the objects in the namespace "listed", at
  // resourceVersion 10.
  std::vector<Change> ReplaceListedNamespace(std::vector<RecordPtr> records) {
    const uint64_t hash = HashNamespace("listed");
    return store_.ReplacePartially(HashRanges::FromInclusiveRange(hash, hash), std::move(records),
                                   "10");
  }

  std::string GetVersion(std::string_view key) const {
    const RecordPtr record = store_.Get(key);
    return record != nullptr ? std::string(record->resource_version()) : "absent";
  }

  trimtab::cache_internal::Store store_;
};

TEST_F(PartialListTest, ReplacesOnlyListedNamespaces) {
  store_.Put(MakeVersionedRecord("listed", "deleted", 2));
  EXPECT_THAT(ReplaceListedNamespace({MakeVersionedRecord("listed", "a", 8)}), SizeIs(2));
  EXPECT_EQ(GetVersion("listed/a"), "8");
  EXPECT_EQ(GetVersion("listed/deleted"), "absent");
  EXPECT_EQ(GetVersion("other/a"), "1");
}

TEST_F(PartialListTest, OlderEventsApplyOnlyToOtherNamespaces) {
  ReplaceListedNamespace({MakeVersionedRecord("listed", "a", 8)});
  EXPECT_THAT(store_.Put(MakeVersionedRecord("listed", "deleted", 2)), IsEmpty());
  EXPECT_THAT(store_.Remove(MakeVersionedRecord("listed", "a", 3)), IsEmpty());
  store_.Put(MakeVersionedRecord("other", "a", 4));
  EXPECT_EQ(GetVersion("listed/a"), "8");
  EXPECT_EQ(GetVersion("other/a"), "4");
  EXPECT_EQ(GetVersion("listed/deleted"), "absent");
  store_.Put(MakeVersionedRecord("listed", "a", 11));
  EXPECT_EQ(GetVersion("listed/a"), "11");
}

// RecordResponse adds an overlay entry: an API response that reads return instead of the cached
// object until the watch catches up.
TEST_F(PartialListTest, OlderOverlayEntriesDoNotHideListedObjects) {
  store_.RecordResponse("listed/a", nullptr, "5");
  ReplaceListedNamespace({MakeVersionedRecord("listed", "a", 8)});
  EXPECT_EQ(GetVersion("listed/a"), "8");
  store_.RecordResponse("listed/a", MakeVersionedRecord("listed", "a", 6), "6");
  EXPECT_EQ(GetVersion("listed/a"), "8");
}

TEST_F(PartialListTest, OwnWriteInOtherNamespaceStaysVisible) {
  store_.RecordResponse("other/a", MakeVersionedRecord("other", "a", 5), "5");
  ReplaceListedNamespace({});
  EXPECT_EQ(GetVersion("other/a"), "5");
}

}  // namespace
}  // namespace trimtab::testing
