// Tests /metrics, and compares it with a scrape of controller-runtime.

#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/notification.h"
#include "host_test.h"
#include "trimtab/server/certificates.h"

namespace trimtab::testing {
namespace {

// Maps each family's name to its type, label names and bucket bounds, as formatted in `scrape`.
std::map<std::string, std::string> DescribeFamilies(const std::string& scrape) {
  struct Family {
    std::string type;
    std::set<std::string> label_names;
    std::set<std::string> bounds;
  };
  std::map<std::string, Family> families;
  Family* family = nullptr;
  for (const absl::string_view line : absl::StrSplit(scrape, '\n')) {
    if (ToStdStringView(line).starts_with("# TYPE ")) {
      const std::vector<std::string> words = absl::StrSplit(line, ' ');
      family = &families[words.at(2)];
      family->type = words.at(3);
    }
    const std::vector<std::string> parts = absl::StrSplit(line, absl::ByAnyChar("{}"));
    if (family == nullptr || ToStdStringView(line).starts_with('#') || parts.size() < 3) continue;
    for (const absl::string_view label : absl::StrSplit(parts[1], ',')) {
      const std::pair<std::string, std::string> name_and_value = absl::StrSplit(label, '=');
      family->label_names.insert(name_and_value.first);
      if (name_and_value.first == "le") family->bounds.insert(name_and_value.second);
    }
  }
  std::map<std::string, std::string> descriptions;
  for (const auto& [name, parsed_family] : families) {
    descriptions[name] =
        StrCat(parsed_family.type, " {", absl::StrJoin(parsed_family.label_names, ","), "} ",
               absl::StrJoin(parsed_family.bounds, " "));
  }
  return descriptions;
}

// Returns the value of `series`, which includes the labels, or -1 if it is absent.
double FindSampleValue(const std::string& scrape, const std::string& series) {
  const size_t position = scrape.find(StrCat("\n", series, " "));
  return position == std::string::npos ? -1
                                       : std::stod(scrape.substr(position + series.size() + 2));
}

class MetricsTest : public HostTest {
 protected:
  MetricsTest() {
    const Certificate certificate = Must(SelfSignedCertificate({"127.0.0.1"}, absl::Hours(1)));
    dir_.Write("tls.crt", certificate.chain);
    dir_.Write("tls.key", certificate.key);
    options_.webhook_address = FormatLoopbackAddress(FindFreePort());
    options_.webhook_cert_dir = dir_.path();
  }

  // Declares a validation hook and a conversion hook, which both call `on_request`.
  void DeclareHooks(const std::function<void()>& on_request) {
    processors_.For<Widget>("widget").Sync([](Context&, const Widget&) { return Done(); });
    Hooks& hooks = Must(processors_.Find("widget"))->spec().hooks;
    hooks.validate = [on_request](Admission&, const Json&, const Json&) {
      on_request();
      return absl::OkStatus();
    };
    const auto convert = [on_request](const Json& object) {
      on_request();
      return object;
    };
    hooks.versions.push_back({"test.trimtab.dev/v2", convert, convert});
  }

  std::string PostReview(const std::string& address, const std::string& path) const {
    const bool is_conversion = path.starts_with("/convert");
    const Json review = MustParseYaml(StrCat(
        is_conversion ? "{apiVersion: apiextensions.k8s.io/v1, kind: ConversionReview"
                      : "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview",
        ", request: {uid: a, operation: CREATE, desiredAPIVersion: test.trimtab.dev/v2, ",
        "objects: [{apiVersion: test.trimtab.dev/v1, kind: Widget, metadata: {name: a}}]}}"));
    return Fetch(
        {.server = "https://" + address, .certificate_authority = {.file = dir_ / "tls.crt"}},
        {"POST", path, {"Content-Type: application/json"}, review.Dump()});
  }

  double GetSample(const std::string& series) const {
    return FindSampleValue(Fetch(metrics_port_, "/metrics"), series);
  }

  ::testing::AssertionResult WaitForSample(const std::string& series, double expected) const {
    return Eventually([&] { return GetSample(series); }, expected) << " for " << series;
  }
};

TEST_F(MetricsTest, FamiliesMatchControllerRuntime) {
  CreateWidget("a");
  PutConfigMap("a");
  const int peer_port = FindFreePort();
  const std::string peer_webhook_address = FormatLoopbackAddress(FindFreePort());
  const auto peer = Must(Subprocess::Start(WithParentDeathSignal(
      {.argv = {GetBuildPath("peers/controller-runtime"), "metrics", namespace_,
                FormatLoopbackAddress(peer_port), peer_webhook_address, dir_.path()},
       .env = plane().environment()})));
  DeclareHooks([] {});
  options_.leader_elect = true;
  const std::jthread host = StartReadyHost();

  const auto scrape_families = [&](int port, const std::string& webhook_address, const char* path) {
    EXPECT_TRUE(Eventually([&] { return PostReview(webhook_address, path); }, HasSubstr("200 {")));
    for (const char* pattern :
         {"workqueue_work_duration_seconds_count[^ ]* [1-9]", "webhook_latency_seconds_count"}) {
      EXPECT_TRUE(WaitForHttpResponse(port, "/metrics", ::testing::ContainsRegex(pattern)))
          << peer->err();
    }
    return DescribeFamilies(Fetch(port, "/metrics").substr(std::string_view("200 ").size()));
  };
  auto expected = scrape_families(peer_port, peer_webhook_address, "/validate");
  auto actual = scrape_families(metrics_port_, options_.webhook_address, "/validate/widget");
  ASSERT_THAT(expected, SizeIs(Ge(25)));

  // Remove the intentional differences from controller-runtime, which docs/monitoring.md lists.
  const auto erase_prefix = [](auto& families, const char* prefix) {
    return std::erase_if(families,
                         [&](const auto& entry) { return entry.first.starts_with(prefix); });
  };
  EXPECT_GT(erase_prefix(expected, "go_"), 0);           // There is no Go runtime.
  EXPECT_GT(erase_prefix(expected, "certwatcher_"), 0);  // Certificates are read per connection.
  // client-go exports this family only after a failed renewal.
  expected.erase("leader_election_slowpath_total");
  EXPECT_GT(erase_prefix(actual, "trimtab_"), 0);
  // Trimtab exports process_threads instead of go_threads.
  EXPECT_EQ(actual.erase("process_threads"), 1);
  EXPECT_THAT(actual, ::testing::ContainerEq(expected));
}

TEST_F(MetricsTest, QueueDepthIsSplitByPriority) {
  absl::Notification handler_released;
  processors_.For<Widget>("widget").Workers(1).Sync([&](Context&, const Widget&) {
    handler_released.WaitForNotificationWithTimeout(kDefaultWaitTimeout);
    return Done();
  });
  const auto wait_for_depth = [&](const char* priority, int expected) {
    return WaitForSample(
        StrCat(R"(workqueue_depth{controller="widget",name="widget",priority=")", priority, "\"}"),
        expected);
  };
  for (const char* name : {"a", "b", "c", "d"}) CreateWidget(name);
  const std::jthread host = StartReadyHost();
  EXPECT_TRUE(wait_for_depth("-100", 3));
  for (const char* name : {"a", "b", "c", "d"}) ResizeWidget(name, 2);
  EXPECT_TRUE(wait_for_depth("0", 3));
  EXPECT_TRUE(wait_for_depth("-100", 0));
  handler_released.Notify();
  EXPECT_TRUE(wait_for_depth("0", 0));
}

TEST_F(MetricsTest, SyncThatReachesItsTimeoutIsCounted) {
  processors_.For<Widget>("slow")
      .Timeout(absl::Milliseconds(50))
      .Sync([](Context& ctx, const Widget&) {
        return Terminal(ctx.cancellation().Sleep(absl::InfiniteDuration()));
      });
  processors_.For<Widget>("fast").Sync([](Context&, const Widget&) { return Done(); });
  CreateWidget("a");
  const std::jthread host = StartReadyHost();
  for (const char* series :
       {R"(controller_runtime_reconcile_timeouts_total{controller="slow"})",
        R"(controller_runtime_reconcile_total{controller="fast",result="success"})"}) {
    EXPECT_TRUE(Eventually([&] { return GetSample(series); }, Ge(1))) << series;
  }
  EXPECT_EQ(GetSample(R"(controller_runtime_reconcile_timeouts_total{controller="fast"})"), 0);
}

TEST_F(MetricsTest, WebhookRequestIsInFlightDuringItsHandler) {
  const std::string series =
      R"(controller_runtime_webhook_requests_in_flight{webhook="/validate/widget"})";
  std::atomic<double> value_in_handler = -1;
  DeclareHooks([&] { value_in_handler = GetSample(series); });
  const std::jthread host = StartReadyHost();
  PostReview(options_.webhook_address, "/validate/widget");
  EXPECT_EQ(value_in_handler, 1);
  EXPECT_EQ(GetSample(series), 0);
}

TEST_F(MetricsTest, WebhookExceptionsAreCountedByType) {
  DeclareHooks([] { throw std::runtime_error("broken"); });
  const std::jthread host = StartReadyHost();
  for (const char* path : {"/validate/widget", "/validate/widget", "/convert/widget"})
    EXPECT_THAT(PostReview(options_.webhook_address, path), HasSubstr("broken"));
  EXPECT_EQ(GetSample("controller_runtime_webhook_panics_total"), 2);
  EXPECT_EQ(GetSample("controller_runtime_conversion_webhook_panics_total"), 1);
}

TEST_F(MetricsTest, NetworkCountersGrowWithTraffic) {
  DeclareMirror();
  const std::jthread host = StartReadyHost();
  for (const char* name :
       {"process_network_receive_bytes_total", "process_network_transmit_bytes_total"}) {
    const double initial_bytes = GetSample(name);
    // GetSample scrapes /metrics, so the response to the previous call has increased the counter.
    EXPECT_GT(GetSample(name), initial_bytes + 1000) << name;
  }
}

// The API server has no watch cache for Kubernetes Events, so a watch of them receives no
// bookmarks.
TEST_F(MetricsTest, KindWithoutWatchEventsIsStaleOnlyDuringAnOutage) {
  Cluster cluster(MakeProxiedClient(), {{namespace_}, watcher_options_});
  const Cache<core::v1::Event> events = cluster.Watch<core::v1::Event>();
  TRIMTAB_ASSERT_OK(events.WaitForSync(test_deadline_));
  const auto get_staleness = [&] { return events.informer().stats().staleness; };
  const absl::Time synced_time = Clock::Real().Now();
  const absl::Duration max_staleness = 2 * watcher_options_.watch_timeout;
  EXPECT_TRUE(Eventually([&] {
    return Clock::Real().Now() - synced_time > max_staleness && get_staleness() < max_staleness;
  }));
  proxy_->Cut();
  EXPECT_TRUE(Eventually(get_staleness, Ge(max_staleness)));
}

}  // namespace
}  // namespace trimtab::testing
