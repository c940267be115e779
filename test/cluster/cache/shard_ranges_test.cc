// Tests lists and informers that are filtered by namespace hash. A server without the
// ShardedListAndWatch feature ignores the filter, and an informer must behave the same on it.

#include <format>

#include "cluster_test.h"

namespace trimtab::testing {
namespace {

class ShardRangesTest : public ClusterTest {
 protected:
  ShardRangesTest() {
    for (const std::string& name : {namespace_, other_namespace_}) PutLabeledConfigMap(name, "a");
  }

  static HashRanges MakeRanges(const std::string& namespace_name) {
    const uint64_t hash = HashNamespace(namespace_name);
    return HashRanges::FromInclusiveRange(hash, hash);
  }

  void PutLabeledConfigMap(const std::string& namespace_name, const std::string& name) const {
    Must(MakeDirectApi<ConfigMap>().Create(
        {.metadata = {.name = name, .namespace_ = namespace_name, .labels = labels_}}));
  }

  void StartInformer(HashRanges ranges) {
    ranges_ = std::move(ranges);
    cluster_.emplace(MakeProxiedClient(), ClusterOptions{.tuning = watcher_options_});
    informer_ = cluster_->Acquire(GetApiResource<ConfigMap>(),
                                  {.labels = selector_,
                                   .share = [](const Record&) { return true; },
                                   .get_shard_ranges = [this] { return ranges_; }});
    Must(informer_->WaitForSync(test_deadline_));
  }

  std::vector<std::string> GetCachedKeys() const {
    std::vector<std::string> keys;
    for (const RecordPtr& record : Must(informer_->List())) keys.emplace_back(record->key());
    return keys;
  }

  // Returns the number of requests for a list, streaming or not, that contain `text`.
  int CountLists(std::string_view text = "") const {
    return proxy_->Count([&](const ProxiedRequest& request) {
      return (!request.is_watch() || request.Has("sendInitialEvents")) && request.Has(text);
    });
  }

  const std::string other_namespace_ = CreateTestNamespace();
  const Map<std::string> labels_ = {{"test", namespace_}};
  const Selector selector_ = {{"test", namespace_}};
  HashRanges ranges_;
  std::shared_ptr<Informer> informer_;
};

TEST_F(ShardRangesTest, ServerSelectsSameNamespacesAsContains) {
  const auto list_namespaces = [&](const HashRanges& ranges) {
    std::vector<std::string> names;
    for (const ConfigMap& config_map :
         Must(MakeDirectApi<ConfigMap>().List({.labels = selector_, .namespace_hashes = ranges}))
             .items) {
      names.push_back(config_map.metadata.namespace_);
    }
    return names;
  };
  if (Must(Discovery(direct_client_).Version()).minor_version < 38)
    GTEST_SKIP() << "ShardedListAndWatch is off before 1.38";
  EXPECT_THAT(list_namespaces({}), IsEmpty());
  EXPECT_THAT(list_namespaces(MakeRanges(namespace_)), ElementsAre(namespace_));
  EXPECT_THAT(list_namespaces(HashRanges::MakeFullRange() - MakeRanges(namespace_)),
              ElementsAre(other_namespace_));
}

TEST_F(ShardRangesTest, GainListsOnlyGainedRangesAndMissesNoEventOfOthers) {
  StartInformer(MakeRanges(namespace_));
  EXPECT_THAT(GetCachedKeys(), ElementsAre(namespace_ + "/a"));
  const std::string kept_hash = std::format("{:016x}", HashNamespace(namespace_));
  const int list_count = CountLists();
  const int kept_list_count = CountLists(kept_hash);

  proxy_->HoldWatches(true);
  PutLabeledConfigMap(namespace_, "b");
  PutLabeledConfigMap(other_namespace_, "b");
  Must(MakeDirectApi<ConfigMap>().Delete({other_namespace_, "a"}));
  const absl::Time gain_time = Clock::Real().Now();
  ranges_ = ranges_ | MakeRanges(other_namespace_);
  informer_->UpdateShardRanges(MakeRanges(other_namespace_));
  ASSERT_TRUE(Eventually([&] { return informer_->GetListTime() >= gain_time; }));
  EXPECT_THAT(GetCachedKeys(), UnorderedElementsAre(namespace_ + "/a", other_namespace_ + "/b"));

  proxy_->HoldWatches(false);
  PutLabeledConfigMap(other_namespace_, "c");
  EXPECT_TRUE(Eventually([&] { return GetCachedKeys(); },
                         UnorderedElementsAre(namespace_ + "/a", namespace_ + "/b",
                                              other_namespace_ + "/b", other_namespace_ + "/c")));
  EXPECT_EQ(CountLists(), list_count + 1);
  EXPECT_EQ(CountLists(kept_hash), kept_list_count);
}

TEST_F(ShardRangesTest, LossEvictsWithoutListing) {
  StartInformer(HashRanges::MakeFullRange());
  const int list_count = CountLists();
  ranges_ = MakeRanges(namespace_);
  informer_->UpdateShardRanges({});
  EXPECT_THAT(GetCachedKeys(), ElementsAre(namespace_ + "/a"));

  PutLabeledConfigMap(other_namespace_, "b");
  PutLabeledConfigMap(namespace_, "b");
  EXPECT_TRUE(Eventually([&] { return GetCachedKeys(); },
                         ElementsAre(namespace_ + "/a", namespace_ + "/b")));
  EXPECT_EQ(CountLists(), list_count);
}

TEST_F(ShardRangesTest, FailedListOfGainedRangesIsRetried) {
  StartInformer({});
  std::atomic<int>& list_count = shared_counter_;
  proxy_->SetRule([&list_count](const ProxiedRequest& request) {
    return !request.is_watch() && ++list_count <= 2 ? Fault::Status(500, "InternalError") : Fault();
  });
  ranges_ = MakeRanges(namespace_);
  informer_->UpdateShardRanges(ranges_);
  EXPECT_TRUE(Eventually([&] { return GetCachedKeys(); }, ElementsAre(namespace_ + "/a")));
  EXPECT_GE(list_count, 3);
}

}  // namespace
}  // namespace trimtab::testing
