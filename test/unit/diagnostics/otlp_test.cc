#include "trimtab/diagnostics/otlp.h"

#include "absl/synchronization/notification.h"
#include "support.h"
#include "trimtab/server/http_server.h"

namespace trimtab::testing {
namespace {

TEST(OtlpTest, MissingEndpointCreatesNoTracer) {
  const ScopedEnvironmentVariable endpoint("OTEL_EXPORTER_OTLP_ENDPOINT", "");
  EXPECT_EQ(Must(StartOtlpTracer("test", Metrics())), nullptr);
}

TEST(OtlpTest, DisabledSdkCreatesNoTracer) {
  const ScopedEnvironmentVariable endpoint("OTEL_EXPORTER_OTLP_ENDPOINT",
                                           StrCat("http://127.0.0.1:", FindFreePort()));
  const ScopedEnvironmentVariable sdk_disabled("OTEL_SDK_DISABLED", "TRUE");
  EXPECT_EQ(Must(StartOtlpTracer("test", Metrics())), nullptr);
}

TEST(OtlpTest, InvalidVariableErrorIncludesVariableName) {
  const ScopedEnvironmentVariable endpoint("OTEL_EXPORTER_OTLP_ENDPOINT",
                                           StrCat("http://127.0.0.1:", FindFreePort()));
  for (const auto& [name, value] :
       std::map<std::string, std::string>{{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "127.0.0.1"},
                                          {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                                          {"OTEL_EXPORTER_OTLP_HEADERS", "a=b%0D%0Ac: d"},
                                          {"OTEL_EXPORTER_OTLP_TIMEOUT", "10s"},
                                          {"OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"},
                                          {"OTEL_TRACES_SAMPLER", "xray"}}) {
    const ScopedEnvironmentVariable variable(name, value);
    EXPECT_THAT(StartOtlpTracer("test", Metrics()), Fails(Code::kInvalidArgument, name));
  }
}

TEST(OtlpTest, StalledCollectorBoundsTheQueueAndCountsDroppedSpans) {
  absl::Notification request_received;
  absl::Notification test_finished;
  const auto collector =
      Must(HttpServer::Start({.handler_thread_count = 1}, [&](const ServerRequest&) {
        if (!request_received.HasBeenNotified()) request_received.Notify();
        test_finished.WaitForNotificationWithTimeout(kDefaultWaitTimeout);
        return ServerResponse();
      }));
  const ScopedEnvironmentVariable endpoint("OTEL_EXPORTER_OTLP_ENDPOINT",
                                           "http://" + collector->address());
  const ScopedEnvironmentVariable timeout("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
  const ScopedEnvironmentVariable batch_size("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1");
  const Metrics metrics;
  std::shared_ptr<Tracer> tracer = Must(StartOtlpTracer("test", metrics));
  tracer->Export({.name = "first"});
  ASSERT_TRUE(request_received.WaitForNotificationWithTimeout(kDefaultWaitTimeout));
  constexpr int kSpanCount = 3000;
  constexpr int kDefaultMaxQueueSize = 2048;
  for (int index = 0; index < kSpanCount; ++index) tracer->Export({.name = "queued"});
  EXPECT_THAT(metrics.Scrape(), HasSubstr(StrCat("trimtab_dropped_spans_total ",
                                                 kSpanCount - kDefaultMaxQueueSize, "\n")));
  tracer.reset();
  EXPECT_THAT(metrics.Scrape(),
              HasSubstr(StrCat("trimtab_dropped_spans_total ", kSpanCount + 1, "\n")));
  test_finished.Notify();
}

TEST(OtlpTest, RetryableStatusIsRetried) {
  std::atomic<int> request_count = 0;
  const auto collector = Must(HttpServer::Start({}, [&](const ServerRequest&) {
    return ServerResponse{.status = ++request_count == 1 ? 503 : 200};
  }));
  const ScopedEnvironmentVariable endpoint("OTEL_EXPORTER_OTLP_ENDPOINT",
                                           "http://" + collector->address());
  const ScopedEnvironmentVariable delay("OTEL_BSP_SCHEDULE_DELAY", "1");
  const std::shared_ptr<Tracer> tracer = Must(StartOtlpTracer("test", Metrics()));
  tracer->Export({.name = "span"});
  EXPECT_TRUE(Eventually([&] { return request_count.load(); }, 2));
}

}  // namespace
}  // namespace trimtab::testing
