// Tests the client and the cache against an aggregated API with non-decimal resourceVersions.

#include <set>

#include "sockets.h"
#include "support.h"
#include "trimtab/cache/cluster.h"
#include "trimtab/client/api.h"

namespace trimtab::testing {
namespace {

// The format of the resourceVersions that MockAggregatedApi returns: non-decimal strings, always
// empty, empty only in lists, or always "0".
enum class VersionFormat : uint8_t { kOpaque, kEmpty, kEmptyInLists, kZero };

// Serves the cluster-scoped resource "gauges", whose objects have the member "value".
class MockAggregatedApi {
 public:
  explicit MockAggregatedApi(VersionFormat format) : format_(format) {}

  std::string url() const { return server_.url(); }
  int list_count() const { return list_count_; }

  // Creates or updates an object, and returns it.
  Json PutObject(const std::string& name, int64_t value) {
    const absl::MutexLock lock(&mutex_);
    const char* type = objects_.contains(name) ? "MODIFIED" : "ADDED";
    Json& object = objects_[name] =
        Json::Map{{"metadata", Json::Map{{"name", name}}}, {"value", value}};
    PublishEvent(type, object);
    return object;
  }

  void DeleteObject(const std::string& name) {
    const absl::MutexLock lock(&mutex_);
    PublishEvent("DELETED", objects_.extract(name).mapped());
  }

  // Stops sending events to the open watches, until the next call of CloseWatches.
  void DropEvents() {
    const absl::MutexLock lock(&mutex_);
    should_drop_events_ = true;
  }

  void CloseWatches() {
    const absl::MutexLock lock(&mutex_);
    should_drop_events_ = false;
    for (const Socket* watch : std::exchange(watches_, {})) watch->Shutdown();
  }

  void RejectWatches() { should_reject_watches_ = true; }

  // Makes the server ignore the sendInitialEvents parameter of a watch. By default, it rejects such
  // a watch.
  void IgnoreSendInitialEvents() { should_ignore_send_initial_events_ = true; }

  bool HasWatch() const {
    const absl::MutexLock lock(&mutex_);
    return !watches_.empty();
  }

 private:
  static constexpr std::string_view kJsonHeader = "Content-Type: application/json\r\n";

  // Returns the resourceVersion of `revision`. Opaque versions decrease over time, and some are
  // valid decimal numbers, so a client that orders them gets the wrong result.
  std::string FormatVersion(size_t revision, bool is_in_list) const {
    if (format_ == VersionFormat::kZero) return "0";
    if (format_ == VersionFormat::kOpaque)
      return StrCat(9000 - revision, revision % 4 == 3 ? "" : "f");
    return format_ == VersionFormat::kEmptyInLists && !is_in_list ? StrCat(revision) : "";
  }

  static std::string FormatEvent(const char* type, const Json& object) {
    return Json(Json::Map{{"type", type}, {"object", object}}).Dump() + "\n";
  }

  void PublishEvent(const char* type, Json& object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    object.Mutable("metadata").Mutable("resourceVersion") =
        FormatVersion(events_.size() + 1, /*is_in_list=*/false);
    events_.push_back(FormatEvent(type, object));
    if (should_drop_events_) return;
    for (const Socket* watch : watches_) watch->Send(events_.back());
  }

  void ServeWatch(const Socket& socket, std::string_view request) {
    {
      const absl::MutexLock lock(&mutex_);
      socket.Send(StrCat("HTTP/1.1 200 OK\r\n", kJsonHeader, "Connection: close\r\n\r\n"));
      size_t revision = 1;
      while (revision <= events_.size() &&
             !request.contains(
                 StrCat("resourceVersion=", FormatVersion(revision, /*is_in_list=*/true), "&"))) {
        ++revision;
      }
      if (format_ == VersionFormat::kOpaque && revision <= events_.size()) {
        for (; revision < events_.size(); ++revision) socket.Send(events_[revision]);
      } else {
        for (const auto& [name, object] : objects_) socket.Send(FormatEvent("ADDED", object));
      }
      if (!request.contains("sendInitialEvents")) watches_.insert(&socket);
    }
    socket.Stall();
    const absl::MutexLock lock(&mutex_);
    watches_.erase(&socket);
  }

  Json HandleRequest(const std::string& request) {
    if (!request.starts_with("GET ")) {
      const Json body = Must(Json::Parse(GetHttpBody(request)));
      return PutObject(body["metadata"]["name"].AsString(), body["value"].AsInt());
    }
    const absl::MutexLock lock(&mutex_);
    Json::Array items;
    for (const auto& [name, object] : objects_) {
      if (request.contains(StrCat("/gauges/", name, " "))) return object;
      items.push_back(object);
    }
    ++list_count_;
    return Json::Map{{"items", items},
                     {"metadata", Json::Map{{"resourceVersion",
                                             FormatVersion(events_.size(), /*is_in_list=*/true)}}}};
  }

  void ServeConnection(const Socket& socket) {
    for (std::string request; !(request = socket.ReadMessage()).empty();) {
      if (!request.contains("watch=true")) {
        socket.Send(FormatHttpResponse(200, HandleRequest(request).Dump() + "\n", kJsonHeader));
      } else if (should_reject_watches_) {
        socket.Send(FormatHttpResponse(405));
      } else if (request.contains("sendInitialEvents") && !should_ignore_send_initial_events_) {
        socket.Send(FormatHttpResponse(422));
      } else {
        return ServeWatch(socket, request);
      }
    }
  }

  const VersionFormat format_;
  std::atomic<int> list_count_ = 0;
  std::atomic<bool> should_reject_watches_ = false;
  std::atomic<bool> should_ignore_send_initial_events_ = false;
  mutable absl::Mutex mutex_;
  Json::Map objects_ ABSL_GUARDED_BY(mutex_);
  // The encoded watch events. The event at index i produces revision i + 1.
  std::vector<std::string> events_ ABSL_GUARDED_BY(mutex_);
  std::set<const Socket*> watches_ ABSL_GUARDED_BY(mutex_);
  bool should_drop_events_ ABSL_GUARDED_BY(mutex_) = false;
  const ScriptedServer server_{[this](const Socket& socket) { ServeConnection(socket); }};
};

class AggregatedApiTest : public ::testing::TestWithParam<VersionFormat> {
 protected:
  AggregatedApiTest() { server_.PutObject("a", 1); }

  // Starts a cache and waits for its initial list. Its `watch_timeout` is longer than any test, so
  // a watch ends only when the test closes it.
  void StartCache(absl::Duration first_backoff = absl::Milliseconds(20)) {
    cluster_.emplace(client_, ClusterOptions{.tuning = {.watch_timeout = absl::Hours(1),
                                                        .first_backoff = first_backoff,
                                                        .max_backoff = absl::Milliseconds(100)}});
    cache_.emplace(cluster_->Watch<Object>(resource_));
    Must(cache_->WaitForSync(Cancellation().WithTimeout(kDefaultWaitTimeout)));
  }

  void WaitForWatch() const {
    ASSERT_TRUE(Eventually([&] { return server_.HasWatch(); }));
  }

  // Returns "NAME=VALUE" for each cached object.
  std::vector<std::string> ListCache() const {
    std::vector<std::string> entries;
    for (const auto& object : Must(cache_->List()))
      entries.push_back(StrCat(object->metadata.name, "=", object->fields["value"].AsInt()));
    return entries;
  }

  void WriteValue(const std::string& name, int64_t value) {
    Must(Api<Object>(cluster_->client(), resource_)
             .Apply({.metadata = {.name = name}, .fields = Json::Map{{"value", value}}}));
  }

  const Resource resource_{
      .group = "example.com", .version = "v1", .kind = "Gauge", .plural = "gauges"};
  MockAggregatedApi server_{GetParam()};
  const Client client_ = Must(Client::Create({.server = server_.url()}));
  std::optional<Cluster> cluster_;
  std::optional<Cache<Object>> cache_;
};

TEST_P(AggregatedApiTest, WatchEventsUpdateCache) {
  StartCache();
  EXPECT_THAT(ListCache(), ElementsAre("a=1"));
  WaitForWatch();
  server_.PutObject("b", 1);
  server_.PutObject("b", 2);
  server_.DeleteObject("a");
  EXPECT_TRUE(Eventually([&] { return ListCache(); }, ElementsAre("b=2")));
}

TEST_P(AggregatedApiTest, CacheSyncsIfServerIgnoresSendInitialEvents) {
  server_.IgnoreSendInitialEvents();
  StartCache();
  EXPECT_THAT(ListCache(), ElementsAre("a=1"));
}

TEST_P(AggregatedApiTest, ChangesBetweenWatchesReachCache) {
  server_.PutObject("b", 1);
  StartCache();
  WaitForWatch();
  server_.DropEvents();
  server_.PutObject("a", 2);
  server_.DeleteObject("b");
  server_.CloseWatches();
  EXPECT_TRUE(Eventually([&] { return ListCache(); }, ElementsAre("a=2")));
}

TEST_P(AggregatedApiTest, ResourceWithoutWatchIsPolled) {
  server_.RejectWatches();
  StartCache();
  server_.PutObject("a", 2);
  EXPECT_TRUE(Eventually([&] { return ListCache(); }, ElementsAre("a=2")));
  TRIMTAB_EXPECT_OK(cache_->informer().health());
}

TEST_P(AggregatedApiTest, RelistOfUnchangedObjectsEmitsNoChange) {
  server_.RejectWatches();
  StartCache();
  Guarded<std::vector<Change::Kind>> kinds;
  const Subscription subscription =
      cache_->informer().Subscribe([&](const Change& change) { kinds.Add(change.kind); });
  const int list_count = server_.list_count();
  ASSERT_TRUE(Eventually([&] { return server_.list_count(); }, Ge(list_count + 2)));
  EXPECT_THAT(kinds.Get(), ElementsAre(Change::Kind::kInitial));
}

TEST_P(AggregatedApiTest, OwnWriteIsVisibleBeforeItsWatchEvent) {
  StartCache();
  WaitForWatch();
  server_.DropEvents();
  for (int value = 2; value < 8; ++value) {
    WriteValue("a", value);
    EXPECT_THAT(ListCache(), ElementsAre(StrCat("a=", value)));
  }
}

TEST_P(AggregatedApiTest, LaterEventReplacesOwnWriteWithoutRelist) {
  StartCache(/*first_backoff=*/absl::Hours(1));
  WaitForWatch();
  WriteValue("a", 2);
  server_.PutObject("a", 3);
  EXPECT_TRUE(Eventually([&] { return ListCache(); }, ElementsAre("a=3")));
  EXPECT_EQ(server_.list_count(), 1);
}

TEST_P(AggregatedApiTest, UnconfirmedOwnWriteIsReplacedByRelist) {
  StartCache();
  WaitForWatch();
  server_.DropEvents();
  WriteValue("a", 2);
  server_.PutObject("a", 3);
  // The open watch drops the event, so wait for the relist that replaces the unconfirmed write.
  ASSERT_TRUE(Eventually([&] { return server_.list_count(); }, Ge(2)));
  server_.CloseWatches();
  EXPECT_TRUE(Eventually([&] { return ListCache(); }, ElementsAre("a=3")));
}

TEST_P(AggregatedApiTest, EditSucceedsWithNonDecimalVersion) {
  const auto edited_object =
      Api<Object>(client_, resource_).Edit({.name = "a"}, [](Object& object) {
        object.fields.Mutable("value") = 2;
      });
  EXPECT_EQ(Must(edited_object).fields["value"], 2);
}

INSTANTIATE_TEST_SUITE_P(VersionFormats, AggregatedApiTest,
                         ::testing::Values(VersionFormat::kOpaque, VersionFormat::kEmpty,
                                           VersionFormat::kEmptyInLists, VersionFormat::kZero));

}  // namespace
}  // namespace trimtab::testing
