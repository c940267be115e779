#include "framework/cache/store.h"

#include <random>

#include "framework/cache/decoded_object_cache.h"
#include "framework/cache/query_planner.h"
#include "support.h"
#include "widget.h"

namespace trimtab::testing {
namespace {

using trimtab::cache_internal::Store;
using Kind = Change::Kind;

RecordPtr MakeRecord(std::string_view name, std::string_view uid, int version,
                     std::string_view label = "") {
  return Must(Record::From(
      StrCat(R"({"metadata":{"name":")", name, R"(","uid":")", uid, R"(","resourceVersion":")",
             version, R"(","labels":{"l":")", label, R"("}}})"),
      Encoding::kJson));
}

void RecordResponse(Store& store, const RecordPtr& record) {
  store.RecordResponse(record->key(), record, record->resource_version());
}

std::vector<Kind> GetKinds(const std::vector<Change>& changes) {
  std::vector<Kind> kinds(changes.size());
  std::ranges::transform(changes, kinds.begin(), &Change::kind);
  return kinds;
}

TEST(StoreTest, RelistEmitsUpdatedAddedAndDeleted) {
  Store store;
  const RecordPtr unchanged_record = MakeRecord("same", "1", 1);
  EXPECT_THAT(
      GetKinds(store.Replace(
          {unchanged_record, MakeRecord("deleted", "2", 2), MakeRecord("edited", "3", 3)}, "3")),
      Each(Kind::kInitial));
  EXPECT_THAT(
      GetKinds(store.Replace(
          {unchanged_record, MakeRecord("edited", "3", 5), MakeRecord("new", "4", 6)}, "6")),
      UnorderedElementsAre(Kind::kUpdated, Kind::kAdded, Kind::kDeleted));
}

TEST(StoreTest, RecreatedObjectEmitsDeleteThenAdd) {
  Store store;
  store.Replace({MakeRecord("a", "1", 1)}, "1");
  EXPECT_THAT(GetKinds(store.Put(MakeRecord("a", "2", 5))),
              ElementsAre(Kind::kDeleted, Kind::kAdded));
}

TEST(StoreTest, ResponseOlderThanWatchIsIgnored) {
  Store store;
  store.Replace({}, "1");
  store.Put(MakeRecord("a", "1", 2));
  store.Remove(MakeRecord("a", "1", 3));
  RecordResponse(store, MakeRecord("a", "1", 2));
  EXPECT_EQ(store.Get("a"), nullptr);
}

TEST(StoreTest, RelistEmitsDeleteForObjectSeenOnlyInResponse) {
  Store store;
  store.Replace({}, "1");
  RecordResponse(store, MakeRecord("a", "1", 2));
  EXPECT_THAT(GetKinds(store.Replace({}, "3")), ElementsAre(Kind::kDeleted));
}

TEST(StoreTest, LowerListVersionDropsOverlayAndTombstones) {
  Store store;
  const RecordPtr restored_record = MakeRecord("deleted", "1", 1);
  store.Replace({restored_record}, "50");
  RecordResponse(store, MakeRecord("created", "2", 60));
  store.AddTombstone("deleted", "1");
  store.Replace({restored_record}, "10");
  EXPECT_THAT(store.All(), ElementsAre(restored_record));
}

TEST(StoreTest, RelistDropsOnlyResponsesFromEarlierEpochs) {
  Store store;
  const RecordPtr restored_record = MakeRecord("restored", "1", 1);
  const RecordPtr deleted_record = MakeRecord("deleted", "2", 2);
  const RecordPtr new_record = MakeRecord("new", "3", 80);
  store.Replace({restored_record, deleted_record}, "50");
  RecordResponse(store, MakeRecord("reverted", "4", 90));
  store.AddTombstone("restored", "1");
  const Store::Epoch request_epoch = store.NextEpoch();
  RecordResponse(store, new_record);
  store.AddTombstone("deleted", "2");
  EXPECT_THAT(GetKinds(store.Replace({restored_record, deleted_record}, "70", request_epoch)),
              UnorderedElementsAre(Kind::kAdded, Kind::kDeleted));
  EXPECT_THAT(store.All(), UnorderedElementsAre(restored_record, new_record));
}

// Simulates one writer whose watch events are delayed by a random amount. The writer's reads from
// the store must always equal the server's state.
TEST(StoreTest, WriterAlwaysReadsOwnWrites) {
  // The seed is fixed so that a failure is reproducible.
  std::mt19937 random(1);
  Store store;
  trimtab::cache_internal::QueryPlanner planner(store);
  std::map<std::string, RecordPtr> server_objects;
  std::deque<std::pair<bool, RecordPtr>> undelivered_events;
  int version = 1;
  store.Replace({}, "1");
  for (int step = 0; step < 5000; ++step) {
    const std::string name = StrCat("o", random() % 5);
    const RecordPtr previous_record = server_objects[name];
    if (const auto action = random() % 100; action < 30) {
      ++version;
      server_objects[name] =
          MakeRecord(name, previous_record ? std::string(previous_record->uid()) : StrCat(version),
                     version, StrCat(random() % 2));
      undelivered_events.emplace_back(true, server_objects[name]);
      RecordResponse(store, server_objects[name]);
    } else if (action < 45 && previous_record != nullptr) {
      undelivered_events.emplace_back(false, MakeRecord(name, previous_record->uid(), ++version));
      server_objects[name] = nullptr;
      store.AddTombstone(name, previous_record->uid());
    } else if (action < 98 && !undelivered_events.empty()) {
      const auto [is_put, record] = undelivered_events.front();
      undelivered_events.pop_front();
      is_put ? store.Put(record) : store.Remove(record);
    } else if (action >= 98) {
      std::vector<RecordPtr> list;
      for (const auto& [key, record] : server_objects)
        list.insert(list.end(), record ? 1 : 0, record);
      undelivered_events.clear();
      store.Replace(list, StrCat(version), step % 2 == 0 ? store.NextEpoch() : 0);
    }
    std::vector<RecordPtr> expected_records;
    for (const auto& [key, record] : server_objects) {
      ASSERT_EQ(store.Get(key), record) << "step " << step;
      if (record != nullptr && record->label("l") == "1") expected_records.push_back(record);
    }
    std::vector<RecordPtr> matching_records;
    planner.Run({.labels = {{"l", "1"}}}, matching_records);
    ASSERT_THAT(matching_records, ::testing::UnorderedElementsAreArray(expected_records))
        << "step " << step;
  }
}

TEST(DecodedObjectCacheTest, KeepsFrequentlyReadObjectsAndEvictsOthers) {
  trimtab::cache_internal::DecodedObjectCache decoded_cache;
  const auto read = [&](const RecordPtr& record) {
    return Must(decoded_cache.Decode(GetApiResource<Widget>(), record, Widget::kType));
  };
  const RecordPtr frequently_read_record = MakeRecord("hot", "1", 1);
  const auto read_twice = [&](const RecordPtr& record) { return read(record), read(record); };
  const AnyObject first_decoded_object = read_twice(frequently_read_record);
  const std::weak_ptr<const void> rarely_read_object = read_twice(MakeRecord("cold", "2", 2));
  EXPECT_FALSE(rarely_read_object.expired());
  for (int i = 0; i < 1000; ++i) {
    read_twice(MakeRecord(std::string(1000, 'x'), "3", i));
    ASSERT_EQ(read(frequently_read_record), first_decoded_object);
  }
  EXPECT_TRUE(rarely_read_object.expired());
}

}  // namespace
}  // namespace trimtab::testing
