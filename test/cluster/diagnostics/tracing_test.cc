#include <list>
#include <set>

#include "absl/strings/str_split.h"
#include "package_test.h"
#include "trimtab/diagnostics/otlp.h"

namespace trimtab::testing {
namespace {

// Runs test/support/otlp_receiver.py, and points the OTEL_* environment variables at it.
class OtlpReceiver {
 public:
  OtlpReceiver() {
    EXPECT_TRUE(Eventually([&] { return process_->out(); }, HasSubstr("\n"))) << process_->err();
    SetVariable("OTEL_EXPORTER_OTLP_ENDPOINT",
                StrCat("http://127.0.0.1:", std::stoi(process_->out())));
    SetVariable("OTEL_BSP_SCHEDULE_DELAY", "200");
  }

  void SetVariable(const std::string& name, const std::string& value) {
    variables_.emplace_front(name, value);
  }

  // Restores the variables in the reverse order of SetVariable.
  ~OtlpReceiver() {
    while (!variables_.empty()) variables_.pop_front();
  }

  std::vector<Json> ListSpans() const {
    const std::vector<std::string> lines = absl::StrSplit(process_->out(), '\n');
    std::vector<Json> spans;
    for (size_t index = 1; index + 1 < lines.size(); ++index)
      spans.push_back(Must(Json::Parse(lines[index])));
    return spans;
  }

  // Returns the first span with this name, or null after a timeout.
  Json WaitForSpan(const std::string& name) const {
    Json matching_span;
    EXPECT_TRUE(Eventually([&] {
      const std::vector<Json> spans = ListSpans();
      const auto span = std::ranges::find(spans, Json(name),
                                          [](const Json& candidate) { return candidate["name"]; });
      return span != spans.end() && !(matching_span = *span).is_null();
    })) << name;
    return matching_span;
  }

  // Returns each path from a sync through its links to another sync, as "NAME > NAME > NAME".
  std::set<std::string> ListLinkPaths() const {
    std::map<std::string, Json> spans;
    for (const Json& span : ListSpans())
      spans[StrCat(span["traceId"].AsString(), span["spanId"].AsString())] = span;
    const auto find_span = [&](const Json& reference, const char* id_member) {
      const auto entry =
          spans.find(StrCat(reference["traceId"].AsString(), reference[id_member].AsString()));
      return entry != spans.end() ? entry->second : Json();
    };
    std::set<std::string> paths;
    for (const auto& [id, span] : spans) {
      if (!span["name"].AsString().starts_with("sync ")) continue;
      for (const Json& link : span["links"].AsArray()) {
        std::string path = span["name"].AsString();
        Json write = find_span(link, "spanId");
        if (write["name"] == "change") {
          path += " > change";
          write = find_span(write["links"].AsArray().at(0), "spanId");
        }
        paths.insert(StrCat(path, " > ", write["name"].AsString(), " > ",
                            find_span(write, "parentSpanId")["name"].AsString()));
      }
    }
    return paths;
  }

 private:
  const std::unique_ptr<Subprocess> process_ = Must(Subprocess::Start(WithParentDeathSignal(
      {.argv = {"python3", GetSourcePath("test/support/otlp_receiver.py")}})));
  std::list<ScopedEnvironmentVariable> variables_;
};

class TracingTest : public ClusterTest {
 protected:
  ~TracingTest() override { StopProcessors(); }

  void StartWithTracer() {
    cluster_.emplace(
        MakeProxiedClient().WithTracer(Must(StartOtlpTracer("test", processors_.metrics()))),
        ClusterOptions{{namespace_}});
    Must(processors_.StartAll(*cluster_));
  }

  OtlpReceiver receiver_;
};

TEST_F(TracingTest, SyncHasRequestSpansWhoseContextReachesTheServer) {
  receiver_.SetVariable("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
  receiver_.SetVariable("OTEL_EXPORTER_OTLP_HEADERS", "X-Token=a%20b");
  receiver_.SetVariable("OTEL_RESOURCE_ATTRIBUTES", "team = storage");
  DeclareMirror();
  CreateWidget("a");
  StartWithTracer();
  const Json sync = receiver_.WaitForSpan("sync mirror");
  const Json write = receiver_.WaitForSpan("PATCH configmaps");
  EXPECT_EQ(sync["attributes"]["trimtab.key"], MakeKey("a").ToString());
  EXPECT_EQ(sync["attributes"]["trimtab.result"], "done");
  EXPECT_EQ(sync["path"], "/v1/traces");
  EXPECT_EQ(sync["headers"]["X-Token"], "a b");
  EXPECT_EQ(sync["resource"]["service.name"], "test");
  EXPECT_EQ(sync["resource"]["team"], "storage");
  EXPECT_EQ(write["kind"], "SPAN_KIND_CLIENT");
  EXPECT_EQ(write["attributes"]["http.response.status_code"], 201);
  EXPECT_EQ(write["traceId"], sync["traceId"]);
  EXPECT_EQ(write["parentSpanId"], sync["spanId"]);
  EXPECT_GT(sync["durationNanos"].AsInt(), write["durationNanos"].AsInt());
  const std::string header =
      StrCat("00-", write["traceId"].AsString(), "-", write["spanId"].AsString(), "-01");
  EXPECT_EQ(proxy_->Count([&](const ProxiedRequest& request) {
    return request.Has("/configmaps/a") && request.Header("traceparent") == header;
  }),
            1);
  EXPECT_EQ(receiver_.WaitForSpan("GET configmaps")["parentSpanId"], "");
}

TEST_F(TracingTest, SyncLinksToTheWriteOfAnotherProcessor) {
  DeclareMirror();
  processors_.For<ConfigMap>("reader").Sync([](Context&, const ConfigMap&) { return Done(); });
  StartWithTracer();
  CreateWidget("a");
  // The path has the intermediate span "change" only if the write's span and the reader's span are
  // exported in different batches.
  EXPECT_TRUE(Eventually([&] { return receiver_.ListLinkPaths(); },
                         Contains(::testing::MatchesRegex(
                             "sync reader( > change)? > PATCH configmaps > sync mirror"))));
}

TEST_F(TracingTest, WriteThatChangesNothingIsNotLinked) {
  processors_.For<Widget>("patcher").Sync([](Context& ctx, const Widget& widget) {
    return Api<Widget>(ctx.client())
        .Patch(KeyOf(widget), Patch::Merge(MustParseYaml("spec: {size: 1}")))
        .status();
  });
  StartWithTracer();
  CreateWidget("a");
  const Json sync = receiver_.WaitForSpan("sync patcher");
  EXPECT_THAT(sync["events"].AsArray(), SizeIs(1));
  EXPECT_THAT(sync["links"].AsArray(), IsEmpty());
}

TEST_F(TracingTest, FailedSyncHasAnErrorStatusWithoutSecretValues) {
  Must(MakeDirectApi<Secret>().Apply(
      {.metadata = {.name = "a"}, .string_data = {{"password", "hunter2-value"}}}));
  processors_.For<Widget>("failing").Sync([](Context& ctx, const Widget& widget) -> Result {
    TRIMTAB_RETURN_IF_ERROR(Api<Secret>(ctx.client()).Get(KeyOf(widget)).status());
    return Terminal(absl::InternalError("login with hunter2-value failed \xff"));
  });
  CreateWidget("a");
  StartWithTracer();
  const Json sync = receiver_.WaitForSpan("sync failing");
  EXPECT_EQ(sync["status"], "STATUS_CODE_ERROR");
  EXPECT_THAT(sync["statusMessage"].AsString(),
              AllOf(HasSubstr("login with "), Not(HasSubstr("hunter2"))));
}

TEST_F(TracingTest, UnsampledTraceSendsAnUnsampledHeaderAndNoSpan) {
  receiver_.SetVariable("OTEL_TRACES_SAMPLER", "parentbased_traceidratio");
  receiver_.SetVariable("OTEL_TRACES_SAMPLER_ARG", "0");
  Must(MakeProxiedClient().WithTracer(Must(StartOtlpTracer("test", Metrics()))).Get("/version"));
  EXPECT_THAT(proxy_->requests().back().Header("traceparent"), ::testing::EndsWith("-00"));
  EXPECT_THAT(receiver_.ListSpans(), IsEmpty());
}

class InstanceTracingTest : public PackageTest {
 protected:
  OtlpReceiver receiver_;
};

TEST_F(InstanceTracingTest, InstanceAndResourceSyncsAreLinkedAcrossProcesses) {
  KillOperator();
  StartOperator();
  ASSERT_THAT(Install("1.0"), Exits(0));
  Cluster cluster(direct_client_.WithTracer(Must(StartOtlpTracer("things", Metrics()))),
                  {{namespace_}});
  ProcessorMap processors;
  const Resource things = Must(cluster.discovery().Find(GetThingResource().api_version(), "Thing"));
  processors.For("thing", things).Sync([](Context& ctx, const Object&) {
    ctx.SetCondition("Ready", true, "Synced", "");
    return Done();
  });
  Must(processors.StartAll(cluster));
  Must(MakeDirectApi<ServiceInstance>().Apply(
      {.metadata = {.name = "a"}, .spec = {.binding = namespace_}}));
  // Edit the instance only after both processors watch the resource.
  ASSERT_TRUE(Eventually(
      [&] { return Must(MakeDirectApi<ServiceInstance>().Get(MakeKey("a"))).status.phase; },
      "Running"));
  PatchObject<ServiceInstance>("a", "spec: {values: {size: 2}}");
  const std::string write = "PATCH " + GetThingResource().name();
  EXPECT_TRUE(
      Eventually([&] { return receiver_.ListLinkPaths(); },
                 AllOf(Contains(StrCat("sync thing > change > ", write, " > sync instance")),
                       Contains(StrCat("sync instance > change > ", write, " > sync thing")))));
}

}  // namespace
}  // namespace trimtab::testing
