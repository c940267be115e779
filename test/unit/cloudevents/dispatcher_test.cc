// Tests Dispatcher with correct and faulty sinks.

#include "trimtab/cloudevents/dispatcher.h"

#include <thread>

#include "absl/strings/str_split.h"
#include "sockets.h"
#include "support.h"
#include "trimtab/server/http_server.h"

namespace trimtab::testing {
namespace {

using ::testing::MatchesRegex;
using ::testing::StartsWith;

CloudEvent MakePlainEvent(std::string data = "x") {
  return {.type = "test.plain", .source = "/test", .data = std::move(data)};
}

std::unique_ptr<Dispatcher> MakeFastRetryDispatcher(DispatcherOptions options) {
  options.first_backoff = absl::Milliseconds(1);
  if (options.timeout == DispatcherOptions().timeout) options.timeout = kDefaultWaitTimeout;
  return Must(Dispatcher::Create(std::move(options)));
}

// Publishes `events`, waits until each is delivered or dropped, and returns the counts.
DispatcherStats DeliverEvents(DispatcherOptions options,
                              const std::vector<CloudEvent>& events = {MakePlainEvent()}) {
  const auto dispatcher = MakeFastRetryDispatcher(std::move(options));
  for (const CloudEvent& event : events) Must(dispatcher->Publish(event));
  dispatcher->Shutdown(kDefaultWaitTimeout);
  return dispatcher->stats();
}

// Records requests and sends `responses` in order, repeating the last one.
struct RecordingSink {
  explicit RecordingSink(const std::vector<std::string>& responses = {FormatHttpResponse(202)})
      : server(ScriptedServer::RespondWith([this, responses](const std::string& request) {
          requests.Add(request);
          return responses[std::min(request_count++, responses.size() - 1)];
        })) {}

  CallLog requests;
  std::atomic<size_t> request_count = 0;
  ScriptedServer server;
};

// Returns the HTTP request that a sink receives for `event`.
std::string CaptureEventRequest(const CloudEvent& event, DispatcherOptions options = {}) {
  RecordingSink sink;
  options.url = sink.server.url() + "/in?key=1";
  DeliverEvents(std::move(options), {event});
  return sink.requests.Get().at(0);
}

TEST(DispatcherTest, PythonSdkAcceptsBinaryAndStructuredMode) {
  if (Must(RunCommand({.argv = {"env", "python3", "-c", "import cloudevents.core"}})).exit_status !=
      0) {
    GTEST_SKIP() << "./dev test installs the SDK";
  }
  const auto sdk_sink = Must(Subprocess::Start(WithParentDeathSignal(
      {.argv = {"python3", GetSourcePath("test/support/cloudevents_sink.py")}})));
  ASSERT_TRUE(Eventually([&] { return sdk_sink->out(); }, HasSubstr("\n"))) << sdk_sink->err();
  const CloudEvent binary_event{.type = "test.größe",
                                .source = "/a%20b",
                                .id = "é 1",
                                .subject = " Euro € 😀 \"100%\"\r\nX: y",
                                .time = absl::FromUnixMicros(1'500'000'000'123'456),
                                .data_schema = "http://example.com/s",
                                .extensions = {{"city", "東京"}, {"empty", ""}},
                                .content_type = "application/octet-stream",
                                .data = std::string("\0\xff\r\n\x80", 5)};
  CloudEvent json_event = binary_event;
  json_event.content_type = "application/json";
  json_event.data = R"({"名": [1, null]})";
  const std::string url = StrCat("http://127.0.0.1:", std::stoi(sdk_sink->out()));
  for (const ContentMode mode : {ContentMode::kBinary, ContentMode::kStructured}) {
    ASSERT_EQ(DeliverEvents({.url = url, .mode = mode, .workers = 1}, {binary_event, json_event})
                  .delivered,
              2)
        << sdk_sink->err();
  }
  const Json expected_binary_event =
      Must(Json::Parse(R"({"specversion": "1.0", "type": "test.größe",
      "source": "/a%20b", "id": "é 1", "subject": " Euro € 😀 \"100%\"\r\nX: y",
      "time": "2017-07-14 02:40:00.123456+00:00", "dataschema": "http://example.com/s",
      "city": "東京", "empty": "", "datacontenttype": "application/octet-stream",
      "data": "00ff0d0a80"})"));
  Json expected_json_event = expected_binary_event;
  expected_json_event.Mutable("datacontenttype") = json_event.content_type;
  expected_json_event.Mutable("data") = Must(Json::Parse(json_event.data));
  std::vector<Json> received_events;
  for (const absl::string_view line : absl::StrSplit(sdk_sink->out(), '\n')) {
    if (ToStdStringView(line).starts_with('{'))
      received_events.push_back(Must(Json::Parse(ToStdStringView(line))));
  }
  EXPECT_THAT(received_events, ElementsAre(expected_binary_event, expected_json_event,
                                           expected_binary_event, expected_json_event));
}

TEST(DispatcherTest, BinaryModeEncodesHeadersAndFillsDefaults) {
  CloudEvent event = MakePlainEvent();
  event.subject = "Euro € \"/:%";
  event.extensions = {{"raw", R"({"a": "%é"})"}};
  const std::string request = CaptureEventRequest(event, {.verbatim_extensions = {"raw"}});
  EXPECT_THAT(request, StartsWith("POST /in?key=1 HTTP/1.1"));
  EXPECT_EQ(GetHttpHeader(request, "ce-subject"), "Euro%20%E2%82%AC%20%22/:%25");
  EXPECT_EQ(GetHttpHeader(request, "ce-raw"), R"({"a": "%25%C3%A9"})");
  EXPECT_THAT(GetHttpHeader(request, "ce-id"), MatchesRegex("[0-9a-f-]{36}"));
  EXPECT_THAT(GetHttpHeader(request, "ce-time"), MatchesRegex("20.*T.*Z"));
  EXPECT_THAT(GetHttpHeader(request, "host"), MatchesRegex("127.0.0.1:[0-9]+"));
  EXPECT_EQ(GetHttpHeader(request, "content-type"), "(absent)");
  EXPECT_EQ(GetHttpBody(request), "x");
  EXPECT_EQ(GetHttpBody(CaptureEventRequest(MakePlainEvent(""))), "");
  const std::string large_data(3 << 20, 'y');
  EXPECT_TRUE(GetHttpBody(CaptureEventRequest(MakePlainEvent(large_data))) == large_data);
}

TEST(DispatcherTest, DataCannotOverrideEventAttributes) {
  CloudEvent event = MakePlainEvent(R"({"type": "forged"})");
  event.content_type = "Application/CloudEvents+json";
  EXPECT_EQ(Must(Json::Parse(GetHttpBody(CaptureEventRequest(event))))["type"], "test.plain");
  event.content_type = "application/json";
  event.data = R"(1, "type": "forged")";
  const Json body = Must(
      Json::Parse(GetHttpBody(CaptureEventRequest(event, {.mode = ContentMode::kStructured}))));
  EXPECT_EQ(body["type"], "test.plain");
  EXPECT_TRUE(body.contains("data_base64"));
}

TEST(DispatcherTest, CreateErrorIncludesNameOfInvalidOption) {
  for (const char* url : {"", "sink", "ftp://sink", "http://", "http://a b", "http://sink:99999",
                          "http://sink:x", "http://user:secret@sink"}) {
    EXPECT_THAT(Dispatcher::Create({.url = url}), Fails(Code::kInvalidArgument, "URL")) << url;
  }
  const std::string url = StrCat("http://127.0.0.1:", FindFreePort());
  EXPECT_THAT(Dispatcher::Create({.url = url, .ca_bundle = "text"}),
              Fails(Code::kInvalidArgument, "CA bundle"));
  EXPECT_THAT(Dispatcher::Create({.url = url, .workers = 0}),
              Fails(Code::kInvalidArgument, "workers"));
}

TEST(DispatcherTest, PublishErrorIncludesNameOfInvalidAttribute) {
  const auto dispatcher =
      MakeFastRetryDispatcher({.url = StrCat("http://127.0.0.1:", FindFreePort())});
  const std::vector<std::pair<CloudEvent, const char*>> cases = {
      {{.source = "/"}, "type"},
      {{.type = "t"}, "source"},
      {{.type = "t", .source = "/", .subject = "\xff"}, "subject"},
      {{.type = "t", .source = "/", .time = absl::InfiniteFuture()}, "time"},
      {{.type = "t", .source = "/", .extensions = {{"Big", ""}}}, "Big"},
      {{.type = "t", .source = "/", .extensions = {{"id", ""}}}, "id"},
      {{.type = "t", .source = "/", .content_type = "a\r\nb: c"}, "content_type"}};
  for (const auto& [event, expected_message] : cases) {
    EXPECT_THAT(dispatcher->Publish(event), Fails(Code::kInvalidArgument, expected_message));
  }
  EXPECT_EQ(dispatcher->stats().invalid, cases.size());
}

TEST(DispatcherTest, ConcurrentPublishReusesConnectionsAndCountsEvents) {
  RecordingSink sink({FormatHttpResponse(200, "thanks"),
                      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"});
  const Metrics metrics;
  const auto dispatcher = MakeFastRetryDispatcher(
      {.url = StrCat("http://localhost:", sink.server.port()), .metrics = metrics});
  {
    std::vector<std::jthread> publishers(4);
    for (std::jthread& publisher : publishers) {
      publisher = std::jthread([&] {
        for (int i = 0; i < 250; ++i) TRIMTAB_EXPECT_OK(dispatcher->Publish(MakePlainEvent()));
      });
    }
  }
  dispatcher->Shutdown(kDefaultWaitTimeout);
  EXPECT_EQ(sink.request_count, 1000);
  EXPECT_LT(sink.server.connections(), 50);
  EXPECT_THAT(dispatcher->Publish(MakePlainEvent()), Fails(Code::kFailedPrecondition, "shut down"));
  EXPECT_THAT(metrics.Scrape(), AllOf(HasSubstr("trimtab_cloudevents_published_total 1001\n"),
                                      HasSubstr("trimtab_cloudevents_delivered_total 1000\n"),
                                      HasSubstr("dropped_total{reason=\"abandoned\"} 1\n"),
                                      HasSubstr("trimtab_cloudevents_pending_bytes 0\n")));
}

TEST(DispatcherTest, RetryableStatusIsRetriedWithSameRequest) {
  RecordingSink recovering_sink({FormatHttpResponse(503), FormatHttpResponse(429),
                                 FormatHttpResponse(408), FormatHttpResponse(500),
                                 FormatHttpResponse(200)});
  const DispatcherStats stats = DeliverEvents({.url = recovering_sink.server.url()});
  EXPECT_EQ(stats.delivered, 1);
  EXPECT_EQ(stats.retries, 4);
  EXPECT_THAT(recovering_sink.requests.Get(), Each(recovering_sink.requests.Get().front()));
}

TEST(DispatcherTest, NonRetryableStatusDropsEventAfterOneAttempt) {
  for (const int status : {302, 400, 413, 501}) {
    RecordingSink sink({FormatHttpResponse(status, "", "Location: /elsewhere\r\n")});
    EXPECT_EQ(DeliverEvents({.url = sink.server.url()}).refused, 1) << status;
    EXPECT_EQ(sink.request_count, 1) << status;
  }
}

TEST(DispatcherTest, UnreachableSinkExhaustsAttemptsWithoutLoggingUrlQuery) {
  const LogCapture log;
  const std::string unreachable_url = StrCat("http://127.0.0.1:", FindFreePort(), "/?secret");
  EXPECT_EQ(DeliverEvents({.url = unreachable_url, .max_attempts = 3}).exhausted, 1);
  EXPECT_THAT(log.lines(Severity::kWarning),
              AllOf(SizeIs(2),
                    Each(AllOf(HasSubstr("cannot post to 127.0.0.1"), Not(HasSubstr("secret"))))));
}

TEST(DispatcherTest, ClosedConnectionOrLargeResponseConsumesNoAttempt) {
  const ScriptedServer closing_sink([](const Socket& socket) {
    socket.ReadMessage();
    socket.Send(FormatHttpResponse(200));
  });
  RecordingSink large_response_sink({FormatHttpResponse(200, std::string(1 << 20, 'x'))});
  for (const std::string& url : {closing_sink.url(), large_response_sink.server.url()}) {
    EXPECT_EQ(DeliverEvents({.url = url, .workers = 1, .max_attempts = 1},
                            std::vector(20, MakePlainEvent()))
                  .delivered,
              20);
  }
}

TEST(DispatcherTest, RetryAfterInSecondsOrAsDateDelaysRetry) {
  for (const bool use_date : {false, true}) {
    const absl::Time retry_time = absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()) + 1);
    const std::string date =
        absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", retry_time, absl::UTCTimeZone());
    RecordingSink sink(
        {FormatHttpResponse(429, "", StrCat("Retry-After: ", use_date ? date : "1", "\r\n")),
         FormatHttpResponse(200)});
    EXPECT_EQ(DeliverEvents({.url = sink.server.url()}).delivered, 1);
    EXPECT_GE(absl::Now(), retry_time - absl::Milliseconds(5));
  }
}

TEST(DispatcherTest, StalledSinkOverflowsQueueAndShutdownDropsPendingEvents) {
  const ScriptedServer stalled_sink(&Socket::Stall);
  const auto count_limited_dispatcher =
      MakeFastRetryDispatcher({.url = stalled_sink.url(), .max_events = 10});
  const auto size_limited_dispatcher =
      MakeFastRetryDispatcher({.url = stalled_sink.url(), .max_bytes = 1 << 20});
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(count_limited_dispatcher->Publish(MakePlainEvent()).ok(), i < 10);
    EXPECT_EQ(size_limited_dispatcher->Publish(MakePlainEvent(std::string(100'000, 'x'))).ok(),
              i < 10);
  }
  for (Dispatcher* dispatcher : {count_limited_dispatcher.get(), size_limited_dispatcher.get()}) {
    dispatcher->Shutdown(absl::Milliseconds(20));
    EXPECT_EQ(dispatcher->stats().overflowed, 90);
    EXPECT_EQ(dispatcher->stats().abandoned, 10);
    EXPECT_EQ(dispatcher->stats().pending, 0);
  }
}

TEST(DispatcherTest, StalledSinkTimesOutEachAttempt) {
  const ScriptedServer stalled_sink(&Socket::Stall);
  EXPECT_EQ(DeliverEvents(
                {.url = stalled_sink.url(), .timeout = absl::Milliseconds(20), .max_attempts = 2})
                .exhausted,
            1);
}

TEST(DispatcherTest, UnboundedResponseClosesConnection) {
  const std::string chunked_head = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const std::string& response_prefix :
       {StrCat("HTTP/1.1 200 OK\r\n\r\n"), chunked_head + "7ffffff0\r\n",
        chunked_head + "3\r\nabc\r\n-2\r\n", chunked_head,
        StrCat("HTTP/1.1 200 OK\r\nEndless: ")}) {
    constexpr int kMaxMegabytes = 256;
    std::atomic<int> sent_megabytes = 0;
    const ScriptedServer sink([&](const Socket& socket) {
      socket.ReadMessage();
      socket.Send(response_prefix);
      const std::string megabyte(1 << 20, '1');
      while (socket.Send(megabyte) && sent_megabytes < kMaxMegabytes) ++sent_megabytes;
    });
    const DispatcherStats stats = DeliverEvents({.url = sink.url(), .max_attempts = 1});
    // If the response never completes its headers, the attempt fails. If only its body is
    // unbounded, the status 200 makes the event count as delivered.
    EXPECT_EQ(response_prefix.ends_with(' ') ? stats.exhausted : stats.delivered, 1)
        << response_prefix;
    EXPECT_LT(sent_megabytes, kMaxMegabytes) << response_prefix;
  }
}

TEST(DispatcherTest, HttpsSinkCertificateIsVerified) {
  const Certificate server_certificate = Must(SelfSignedCertificate({"localhost"}, absl::Hours(1)));
  const Certificate other_certificate = Must(SelfSignedCertificate({"localhost"}, absl::Hours(1)));
  const auto server =
      Must(HttpServer::Start({.certificate = [&] { return server_certificate; }},
                             [](const ServerRequest&) { return ServerResponse(); }));
  const std::string url = StrCat("https://localhost:", server->port());
  const LogCapture log;
  EXPECT_EQ(
      DeliverEvents({.url = url, .ca_bundle = other_certificate.chain + server_certificate.chain},
                    {MakePlainEvent(), MakePlainEvent()})
          .delivered,
      2);
  EXPECT_EQ(DeliverEvents({.url = url}).refused, 1);
  EXPECT_EQ(DeliverEvents({.url = url, .ca_bundle = other_certificate.chain}).refused, 1);
  EXPECT_EQ(
      DeliverEvents({.url = "https://" + server->address(), .ca_bundle = server_certificate.chain})
          .refused,
      1);
  EXPECT_THAT(log.lines(Severity::kWarning), AllOf(SizeIs(3), Contains(HasSubstr("mismatch"))));
}

}  // namespace
}  // namespace trimtab::testing
