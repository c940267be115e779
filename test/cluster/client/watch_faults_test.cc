// Tests that a controller converges despite faults in its watches.

#include <array>
#include <numeric>

#include "cluster_test.h"
#include "trimtab/base/clock.h"

namespace trimtab::testing {
namespace {

bool IsWidgetWatch(const ProxiedRequest& request) {
  return request.is_watch() && request.Has("/widgets");
}

class WatcherTest : public ClusterTest {
 protected:
  void StartMirrorAndWaitUntilIdle() {
    CreateWidget("a");
    DeclareMirror();
    StartProcessors();
    WaitUntilIdle();
  }

  void ResizeAndExpectConvergence(int size) {
    ResizeWidget("a", size);
    EXPECT_TRUE(Eventually([&] { return GetConfigMapValue("a"); }, StrCat(size)));
  }

  // Responds to the next Widget watches with `faults`, and waits until all have been used.
  void InjectIntoWatches(const std::vector<Fault>& faults) {
    proxy_->Cut();
    std::atomic<int>& watch_count = shared_counter_;
    watch_count = 0;
    proxy_->SetRule([&watch_count, faults](const ProxiedRequest& request) {
      if (!IsWidgetWatch(request)) return Fault();
      const size_t index = watch_count++;
      return index < faults.size() ? faults[index] : Fault();
    });
    proxy_->Reopen();
    EXPECT_TRUE(Eventually([&] { return watch_count.load(); }, ::testing::Gt(faults.size())));
  }

  // Runs `change` while the Widget watch is disconnected, and then waits until the processors are
  // idle.
  void RunDuringOutage(absl::FunctionRef<void()> change) {
    const auto count_outages = [&] {
      return std::ranges::count_if(log_.lines(Severity::kWarning), [](const std::string& line) {
        return line.contains("cannot watch widgets");
      });
    };
    const auto initial_outage_count = count_outages();
    proxy_->Cut();
    EXPECT_TRUE(Eventually(count_outages, ::testing::Gt(initial_outage_count)));
    change();
    proxy_->Reopen();
    WaitUntilIdle();
  }

  // Counts the list requests for Widgets, excluding the initial list.
  int CountRelists() const {
    return proxy_->Count([](const ProxiedRequest& request) {
      return request.Has("/widgets") && request.Has("limit=500");
    }) - 1;
  }
};

TEST_F(WatcherTest, StalledConnectionIsReplaced) {
  config_.timeout = absl::Seconds(5);
  StartMirrorAndWaitUntilIdle();
  proxy_->Stall();
  ResizeAndExpectConvergence(2);
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("stream idle timeout")));
}

TEST(WatchTuningTest, DefaultsDetectStalledConnectionWithin45Seconds) {
  const WatchTuning defaults;
  EXPECT_LE(defaults.watch_timeout * 1.25 + 2 * defaults.first_backoff, absl::Seconds(45));
  EXPECT_LE(Config().timeout, absl::Seconds(45));
}

TEST_F(WatcherTest, CompletedWatchResumesWithoutRelist) {
  watcher_options_.watch_timeout = absl::Seconds(2);
  StartMirrorAndWaitUntilIdle();
  const int initial_watch_count = proxy_->Count(IsWidgetWatch);
  ASSERT_TRUE(
      Eventually([&] { return proxy_->Count(IsWidgetWatch); }, Ge(initial_watch_count + 2)));
  ResizeAndExpectConvergence(2);
  EXPECT_EQ(CountRelists(), 0);
}

TEST_F(WatcherTest, TruncatedStreamLosesNoEvent) {
  Cluster cluster(MakeProxiedClient(),
                  {{namespace_},
                   {.first_backoff = absl::Milliseconds(1), .max_backoff = absl::Milliseconds(5)}});
  const Cache<Widget> json_cache = cluster.Watch<Widget>();
  const Cache<Secret> protobuf_cache = cluster.Watch<Secret>();
  std::vector<Subscription> subscriptions;
  for (const auto& informer : cluster.informers()) {
    Must(informer->WaitForSync(test_deadline_));
    subscriptions.push_back(informer->Subscribe(
        [&](const Change& change) { call_log_.Add(std::string(change.latest()->name())); }));
  }
  proxy_->Cut();
  std::vector<std::string> names;
  for (int i = 0; i < 30; ++i) {
    names.push_back(CreateWidget(StrCat("w", i)).metadata.name);
    names.push_back(
        Must(MakeDirectApi<Secret>().Create({.metadata = {.name = StrCat("s", i)}})).metadata.name);
  }
  std::atomic<int>& watch_count = shared_counter_;
  proxy_->SetRule([&](const ProxiedRequest& request) {
    const int index = request.is_watch() ? ++watch_count : 0;
    return index > 0 ? Fault{.truncate_after = 100 + index * 137 % 1500, .reset = index % 3 == 0}
                     : Fault();
  });
  proxy_->Reopen();
  EXPECT_TRUE(
      Eventually([&] { return call_log_.Get(); }, ::testing::UnorderedElementsAreArray(names)));
  EXPECT_GT(watch_count, 10);
  EXPECT_EQ(CountRelists(), 0);
}

TEST_F(WatcherTest, NonKubernetesResponseIsLoggedAndRetried) {
  StartMirrorAndWaitUntilIdle();
  InjectIntoWatches({Fault::Respond(502, "text/html", "<html>Bad gateway</html>"),
                     Fault::Respond(200, "text/plain", "hello"),
                     Fault::Respond(200, "application/json", "hello\n"),
                     Fault::Respond(200, "application/json", "")});
  ResizeAndExpectConvergence(2);
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("cannot watch widgets")));
}

TEST_F(WatcherTest, ReconnectWaitsForRetryAfter) {
  StartMirrorAndWaitUntilIdle();
  const Fault throttle = Fault::Status(429, "TooManyRequests", 2);
  InjectIntoWatches({throttle, throttle, throttle});
  std::vector<ProxiedRequest> watches = proxy_->requests();
  std::erase_if(watches, std::not_fn(IsWidgetWatch));
  EXPECT_GE(watches.back().time - watches[0].time, absl::Seconds(6));
  const auto is_two_seconds_apart = [](const auto& earlier_request, const auto& later_request) {
    return later_request.time - earlier_request.time >= absl::Seconds(2);
  };
  EXPECT_GE(std::inner_product(watches.begin(), watches.end() - 1, watches.begin() + 1, 0,
                               std::plus(), is_two_seconds_apart),
            3);
  ResizeAndExpectConvergence(2);
}

TEST_F(WatcherTest, ReconnectsBackOff) {
  // The test divides the default backoff delays by 40, so that the eighth connection attempt occurs
  // after 2 s instead of 80 s.
  const WatchTuning defaults;
  Cluster cluster(MakeProxiedClient(), {{namespace_},
                                        {.first_backoff = defaults.first_backoff / 40,
                                         .max_backoff = defaults.max_backoff / 40}});
  proxy_->Cut();
  const absl::Time start = Clock::Real().Now();
  const Cache<Widget> widgets = cluster.Watch<Widget>();
  ASSERT_TRUE(Eventually([&] { return proxy_->connections(); }, Ge(8)));
  EXPECT_GE((Clock::Real().Now() - start) * 40, absl::Seconds(60));
  proxy_->Reopen();
  TRIMTAB_EXPECT_OK(widgets.WaitForSync(test_deadline_));
  EXPECT_THAT(log_.lines(Severity::kWarning), Contains(HasSubstr("cannot watch widgets")).Times(1));
}

TEST_F(WatcherTest, ExpiredOrTooLargeVersionCausesRelist) {
  StartMirrorAndWaitUntilIdle();
  const meta::v1::Status too_large_status{
      .reason = "Timeout",
      .details = {{.causes = {{.reason = "ResourceVersionTooLarge"}}}},
      .code = 504};
  int relist_count = 0;
  for (const Fault& fault : {Fault::Status(410, "Expired"),
                             Fault::Respond(504, "application/json", ToJson(too_large_status))}) {
    InjectIntoWatches({fault});
    ResizeAndExpectConvergence(++relist_count + 1);
    EXPECT_EQ(CountRelists(), relist_count);
  }
}

TEST_F(WatcherTest, ListRestartsIfContinueTokenExpires) {
  for (const char* name : {"a", "b", "c"}) CreateWidget(name);
  proxy_->SetRule([](const ProxiedRequest& request) {
    return request.Has("continue=") ? Fault::Status(410, "Expired") : Fault();
  });
  std::atomic<int>& listed_object_count = shared_counter_;
  const Watcher watcher(
      MakeProxiedClient(), GetApiResource<Widget>(), {.namespace_ = namespace_, .page_size = 2},
      {.on_list = [&](const auto& records,
                      auto) { listed_object_count = static_cast<int>(records.size()); }},
      {.streaming_list = false});
  EXPECT_TRUE(Eventually([&] { return listed_object_count.load(); }, 3));
}

TEST_F(WatcherTest, CacheRecoversAfterEtcdRestore) {
  StartMirrorAndWaitUntilIdle();
  Must(plane().SaveEtcd());
  for (int i = 0; i < 1000; ++i) PutConfigMap("busy", StrCat(i));
  CreateWidget("lost");
  ResizeAndExpectConvergence(2);
  WaitUntilIdle();
  Must(plane().RestoreEtcd());
  ResizeAndExpectConvergence(3);
  WaitUntilIdle();
  EXPECT_THAT(GetObjectNames(cluster_.value().Watch<Widget>().List()), ElementsAre("a"));
}

// The etcd restore reverts a different type of change in each cache except the last one. Each cache
// with a reverted change has its own client, so it must detect the restore independently.
TEST_F(WatcherTest, EtcdRestoreIsDetectedEvenIfServerVersionExceedsLastSeenVersion) {
  const auto make_cluster = [&] {
    return Cluster(MakeProxiedClient(), {{namespace_}, watcher_options_});
  };
  const auto select_by_name = [](const std::string& name) {
    return WatchOptions<ConfigMap>{.fields = {{"metadata.name", name}}};
  };
  const auto list_values = [](const Cache<ConfigMap>& cache) {
    std::vector<std::string> cached_values;
    for (const auto& config_map : Must(cache.List()))
      cached_values.push_back(config_map->data.at("value"));
    return cached_values;
  };
  for (const char* name : {"edited", "deleted", "bystander"}) PutConfigMap(name, "saved");
  Must(plane().SaveEtcd());
  std::array<Cluster, 3> clusters = {make_cluster(), make_cluster(), make_cluster()};
  const Cache<ConfigMap> edited_cache = clusters[0].Watch<ConfigMap>(select_by_name("edited"));
  const Cache<ConfigMap> deleted_cache = clusters[1].Watch<ConfigMap>(select_by_name("deleted"));
  for (const auto& cache : {edited_cache, deleted_cache}) Must(cache.WaitForSync(test_deadline_));
  for (int i = 0; i < 200; ++i) PutConfigMap("busy", StrCat(i));
  PutConfigMap("edited", "lost");
  PutConfigMap("created", "lost");
  Must(MakeDirectApi<ConfigMap>().Delete(MakeKey("deleted")));
  const Cache<ConfigMap> created_cache = clusters[2].Watch<ConfigMap>(select_by_name("created"));
  const Cache<ConfigMap> bystander_cache =
      clusters[2].Watch<ConfigMap>(select_by_name("bystander"));
  for (const auto& cache : {created_cache, bystander_cache})
    Must(cache.WaitForSync(test_deadline_));
  ASSERT_TRUE(Eventually([&] { return list_values(edited_cache); }, ElementsAre("lost")));
  ASSERT_TRUE(Eventually([&] { return list_values(deleted_cache); }, IsEmpty()));

  proxy_->Cut();
  const auto get_server_version = [&] {
    return Must(MakeDirectApi<Secret>().List({.namespace_ = namespace_})).resource_version;
  };
  const std::string version_before_restore = get_server_version();
  Must(plane().RestoreEtcd());
  PutConfigMap("bystander", "hidden");
  for (int i = 0; CompareVersions(get_server_version(), version_before_restore) <= 0; ++i)
    PutConfigMap("busy", StrCat(i));
  proxy_->Reopen();

  EXPECT_TRUE(Eventually([&] { return list_values(edited_cache); }, ElementsAre("saved")));
  EXPECT_TRUE(Eventually([&] { return list_values(deleted_cache); }, ElementsAre("saved")));
  EXPECT_TRUE(Eventually([&] { return list_values(created_cache); }, IsEmpty()));
  EXPECT_TRUE(Eventually([&] { return list_values(bystander_cache); }, ElementsAre("hidden")));
  EXPECT_THAT(log_.lines(Severity::kWarning),
              Contains(HasSubstr("resourceVersion of configmaps is inconsistent")).Times(3));
}

TEST_F(WatcherTest, ChangesDuringOutageCauseNoRelist) {
  StartMirrorAndWaitUntilIdle();
  RunDuringOutage([&] { ResizeWidget("a", 2); });
  RunDuringOutage([&] { Must(MakeDirectApi<Widget>().Delete(MakeKey("a"))); });
  RunDuringOutage([&] { CreateWidget("b"); });
  EXPECT_GE(proxy_->Count([](const ProxiedRequest& request) {
    return request.Has("/widgets") && request.Has("Match=Exact");
  }),
            3);
  EXPECT_EQ(CountRelists(), 0);
}

TEST_F(WatcherTest, CompactedVersionRelistsOnlyIfLastObjectChanged) {
  StartMirrorAndWaitUntilIdle();
  proxy_->SetRule([](const ProxiedRequest& request) {
    return request.Has("Match=Exact") ? Fault::Status(410, "Expired") : Fault();
  });
  RunDuringOutage([&] { ResizeWidget("a", 2); });
  EXPECT_EQ(CountRelists(), 1);

  Must(MakeDirectApi<Widget>().Delete(MakeKey("a")));
  WaitUntilIdle();
  RunDuringOutage([&] { CreateWidget("b"); });
  EXPECT_EQ(CountRelists(), 1);
}

TEST_F(WatcherTest, UnsupportedNameSelectorCausesRelistAfterOutage) {
  StartMirrorAndWaitUntilIdle();
  proxy_->SetRule([](const ProxiedRequest& request) {
    return request.Has("fieldSelector=") ? Fault::Status(400, "BadRequest") : Fault();
  });
  RunDuringOutage([&] { ResizeWidget("a", 2); });
  EXPECT_EQ(GetConfigMapValue("a"), "2");
  EXPECT_EQ(CountRelists(), 1);
}

TEST_F(WatcherTest, SlowResponsesLoseNoEditAndLogNoError) {
  StartMirrorAndWaitUntilIdle();
  proxy_->SetRule([](const ProxiedRequest&) { return Fault{.delay = absl::Milliseconds(300)}; });
  for (int size = 2; size <= 6; ++size) {
    const int initial_write_count = CountWrites();
    ResizeWidget("a", size);
    // Wait until the sync has started writing. The annotation patch below then makes the sync's
    // status write conflict.
    ASSERT_TRUE(Eventually([&] { return CountWrites(); }, ::testing::Gt(initial_write_count)));
    PatchObject<Widget>("a", StrCat("metadata: {annotations: {edit", size, ": x}}"));
  }
  EXPECT_TRUE(
      Eventually([&] { return MakeDirectApi<Widget>().Get(MakeKey("a")); },
                 IsOkAndSatisfies([](const Widget& widget) { return widget.status.size == 6; })));
  EXPECT_EQ(GetConfigMapValue("a"), "6");
  EXPECT_THAT(Must(MakeDirectApi<Widget>().Get(MakeKey("a"))).metadata.annotations, SizeIs(5));
  EXPECT_THAT(log_.errors(), Not(Contains(HasSubstr("processor=mirror"))));
}

}  // namespace
}  // namespace trimtab::testing
