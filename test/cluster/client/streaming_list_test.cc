// Tests the initial sync of informers with and without streaming lists. Each test starts a control
// plane of its own, because support depends on feature gates and on the version of etcd.

#include <filesystem>

#include "client/server_version_test.h"

namespace trimtab::testing {
namespace {

int CountListRequests(const std::vector<ProxiedRequest>& requests, std::string_view substring) {
  return static_cast<int>(std::ranges::count_if(requests, [&](const ProxiedRequest& request) {
    return !request.is_watch() && request.Has(substring);
  }));
}

class StreamingListTest : public ServerVersionTest {
 protected:
  // Starts a control plane, and returns the requests of the informers' initial sync.
  static std::vector<ProxiedRequest> RecordInitialSyncRequests(ControlPlaneOptions options) {
    options.controller_manager = false;
    const auto plane = Must(ControlPlane::Start(std::move(options)));
    Must(plane->Apply(GetSourcePath("test/support/widgets.yaml")));
    const auto proxy = Must(FaultProxy::Start(*plane));
    const Api<Secret> secrets(plane->client());
    for (int i = 0; i < 600; ++i) Must(secrets.Create({.metadata = {.name = StrCat("s", i)}}));
    Must(Api<Widget>(plane->client()).Create({.metadata = {.name = "w"}}));

    // The proxy truncates the first response for Secrets. No object from that response may be added
    // to the cache.
    std::atomic<bool> has_truncated = false;
    proxy->SetRule([&](const ProxiedRequest& request) {
      return request.Has("secrets") && !has_truncated.exchange(true)
                 ? Fault{.truncate_after = 20000}
                 : Fault();
    });
    Cluster cluster(Must(Client::Create(proxy->config())), {.tuning = kFastWatcherOptions});
    const Cache<Secret> cache = cluster.Watch<Secret>();
    const Cache<Widget> widgets = cluster.Watch<Widget>();
    const Cache<Metadata<Secret>> metadata = cluster.Watch<Metadata<Secret>>();
    for (const auto& informer : cluster.informers())
      Must(informer->WaitForSync(Cancellation().WithTimeout(kDefaultWaitTimeout)));
    EXPECT_THAT(Must(cache.List()), SizeIs(600));
    EXPECT_THAT(Must(metadata.List()), SizeIs(600));
    EXPECT_THAT(GetObjectNames(widgets.List()), ElementsAre("w"));
    Must(secrets.Delete({.name = "s0"}));
    EXPECT_TRUE(Eventually([&] { return cache.Get({"default", "s0"}).status(); }, IsNotFound()));

    std::vector<ProxiedRequest> requests = proxy->requests();
    for (const ProxiedRequest& request : requests) {
      EXPECT_TRUE(request.is_watch() ||
                  !(request.Has("sendInitialEvents") || request.Has("resourceVersion")))
          << request.target;
    }
    return requests;
  }

  // Debian's etcd is too old for streaming lists.
  const std::string streaming_etcd_path_ = GetBuildPath("peers/etcd");
};

TEST_F(StreamingListTest, IsUsedIfServerSupportsIt) {
  if (!std::filesystem::exists(streaming_etcd_path_))
    GTEST_SKIP() << "./dev test builds an etcd that can stream";
  ControlPlaneOptions options{.etcd = streaming_etcd_path_};
  // Both feature gates are enabled by default since Kubernetes 1.34. Without
  // ConsistentListFromCache, a streaming list on 1.30 times out unless its resource received the
  // most recent write.
  if (server_minor_version_ < 34)
    options.api_server_flags = {"--feature-gates=WatchList=true,ConsistentListFromCache=true"};
  const std::vector<ProxiedRequest> requests = RecordInitialSyncRequests(options);
  EXPECT_EQ(CountListRequests(requests, "widgets"), 0);
  // The truncated stream of Secrets may fall back to one paginated list, which has two pages.
  EXPECT_LE(CountListRequests(requests, "secrets"), 2);
}

TEST_F(StreamingListTest, FallsBackToPaginationIfFeatureGateIsOff) {
  ControlPlaneOptions options{.api_server_flags = {"--feature-gates=WatchList=false"}};
  // The WatchList feature gate cannot be disabled since Kubernetes 1.38, so emulate 1.37.
  if (server_minor_version_ >= 38) options.api_server_flags.emplace_back("--emulated-version=1.37");
  EXPECT_EQ(CountListRequests(RecordInitialSyncRequests(options), "continue="), 2);
}

TEST_F(StreamingListTest, CompressedStreamFillsCache) {
  if (server_minor_version_ < 37) GTEST_SKIP() << "streaming lists are compressed since 1.37";
  if (!std::filesystem::exists(streaming_etcd_path_))
    GTEST_SKIP() << "./dev test builds an etcd that can stream";
  constexpr size_t kSecretCount = 20;
  const std::string value(100000, 'x');
  const auto plane =
      Must(ControlPlane::Start({.controller_manager = false, .etcd = streaming_etcd_path_}));
  const Api<Secret> secrets(plane->client());
  for (size_t i = 0; i < kSecretCount; ++i)
    Must(secrets.Create({.metadata = {.name = StrCat("s", i)}, .data = {{"value", value}}}));

  // The streaming list fits within this limit only if it is compressed.
  const auto proxy = Must(FaultProxy::Start(*plane));
  proxy->SetRule([](const ProxiedRequest&) { return Fault{.truncate_after = 500000}; });
  Config config = proxy->config();
  config.compression = true;
  Cluster cluster(Must(Client::Create(config)), {.tuning = kFastWatcherOptions});
  const Cache<Secret> cache = cluster.Watch<Secret>();
  Must(cache.WaitForSync(Cancellation().WithTimeout(kDefaultWaitTimeout)));
  const SharedList<Secret> cached_secrets = Must(cache.List());
  EXPECT_EQ(cached_secrets.size(), kSecretCount);
  for (const auto& secret : cached_secrets) EXPECT_TRUE(secret->data.at("value") == value);
  Must(secrets.Delete({.name = "s0"}));
  EXPECT_TRUE(Eventually([&] { return cache.Get({"default", "s0"}).status(); }, IsNotFound()));
  EXPECT_EQ(CountListRequests(proxy->requests(), "secrets"), 0);
}

}  // namespace
}  // namespace trimtab::testing
